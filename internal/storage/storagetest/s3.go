package storagetest

import (
	"crypto/rand"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// ForgetAWS clears the AWS settings for one test, so that nothing finds the user's credentials, and confines it to loopback.
func ForgetAWS(t testing.TB) {
	confine(t)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	nowhere := filepath.Join(t.TempDir(), "missing")
	t.Setenv("AWS_CONFIG_FILE", nowhere)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", nowhere)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
}

// UseS3 points the AWS variables at a server, given as scripts/s3 prints it, and returns the URL of a new folder there.
func UseS3(t testing.TB, server string) string {
	address, err := url.Parse(server)
	if err != nil || address.User == nil {
		t.Fatal("set MBATCH_TEST_S3 to what `scripts/s3 start` prints")
	}
	ForgetAWS(t)
	secret, _ := address.User.Password()
	t.Setenv("AWS_ENDPOINT_URL", address.Scheme+"://"+address.Host)
	t.Setenv("AWS_ACCESS_KEY_ID", address.User.Username())
	t.Setenv("AWS_SECRET_ACCESS_KEY", secret)
	t.Setenv("AWS_REGION", "us-east-1")
	return "s3://mbatch/" + strings.ToLower(rand.Text())
}

// S3 is UseS3 for the server in MBATCH_TEST_S3.
func S3(t testing.TB) string { return UseS3(t, os.Getenv("MBATCH_TEST_S3")) }
