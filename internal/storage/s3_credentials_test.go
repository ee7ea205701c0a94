package storage_test

import (
	"crypto/sha1"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mbatch-engine/mbatch/internal/storage"
	"github.com/mbatch-engine/mbatch/internal/storage/storagetest"
)

var signature = regexp.MustCompile(`Credential=([^/]+)/\d+/([^/]+)/`)

// serveAWS is every service that gives credentials, and a bucket whose objects say who signed the request, and for where.
func serveAWS(w http.ResponseWriter, r *http.Request) {
	signer := append(signature.FindStringSubmatch(r.Header.Get("Authorization")), "", "", "")
	role := func(id string) {
		fmt.Fprintf(w, `{"Code":"Success","AccessKeyId":%q,"SecretAccessKey":"s","Token":"t","Expiration":"2100-01-01T00:00:00Z"}`, id)
	}
	switch action := r.FormValue("Action"); {
	case action != "":
		fmt.Fprintf(w, `<%[1]sResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><%[1]sResult><Credentials>
			<AccessKeyId>%s-by-%s</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>
			<Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></%[1]sResult></%[1]sResponse>`,
			action, r.FormValue("RoleArn"), signer[1]+r.FormValue("WebIdentityToken"))
	case r.URL.Path == "/token":
		fmt.Fprint(w, `{"accessToken":"renewed","expiresIn":3600}`)
	case r.URL.Path == "/federation/credentials":
		fmt.Fprintf(w, `{"roleCredentials":{"accessKeyId":"sso-by-%s","secretAccessKey":"s","expiration":4102444800000}}`, r.Header.Get("X-Amz-Sso_bearer_token"))
	case r.URL.Path == "/container":
		role("container")
	case strings.HasSuffix(r.URL.Path, "/security-credentials/machine"):
		role("machine")
	case strings.HasPrefix(r.URL.Path, "/latest/"):
		w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "60")
		fmt.Fprint(w, "machine")
	case r.URL.Query().Has("location"):
		fmt.Fprint(w, "<LocationConstraint>asked</LocationConstraint>")
	default:
		w.Header().Set("Last-Modified", "Thu, 01 Jan 2026 00:00:00 GMT")
		fmt.Fprint(w, signer[1], " in ", signer[2])
	}
}

const profiles = `
[profile plain]
region = eu-west-1
s3 =
  max_concurrent_requests = 5
[profile first]
role_arn = one
source_profile = plain
[profile second]
role_arn = two
source_profile = first
[profile hosted]
role_arn = three
credential_source = EcsContainer
[profile web]
role_arn = four
web_identity_token_file = DIR/token
[profile loop]
role_arn = five
source_profile = loop
[profile plain.readonly]
credential_process = "DIR/print keys" DIR/keys
[profile garbled]
credential_process = "DIR/print keys" DIR/broken
[profile login]
sso_session = work
sso_account_id = 1
sso_role_name = reader
[sso-session work]
sso_region = eu-west-1
sso_start_url = MOCK
`

func TestCredentialsAreFoundAsAmazonsToolsFindThem(t *testing.T) {
	var routed, served atomic.Int64
	server, folder := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if served.Add(1) > routed.Load() {
			t.Errorf("%s did not go by storage.Proxy, so nothing confines its client", r.URL.Path)
		}
		serveAWS(w, r)
	})), t.TempDir()
	defer server.Close()
	t.Setenv("HOME", folder)
	fill := strings.NewReplacer("DIR", folder, "MOCK", server.URL)
	for name, text := range map[string]string{
		"config": profiles, "token": "jwt", "broken": "[default]\nhunter2\n",
		"print keys": "#!/bin/sh\ncat \"$1\"\n", "keys": `{"Version":1,"AccessKeyId":"printed","SecretAccessKey":"s"}`,
		fmt.Sprintf(".aws/sso/cache/%x.json", sha1.Sum([]byte("work"))): `{"accessToken":"old","expiresAt":"2020-01-01T00:00:00Z",
			"refreshToken":"r","clientId":"c","clientSecret":"s"}`,
		"credentials": "[plain]\naws_access_key_id = filed\naws_secret_access_key = s\n",
	} {
		path := filepath.Join(folder, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(fill.Replace(text)), 0o700)); err != nil {
			t.Fatal(err)
		}
	}
	const keys, container = "ACCESS_KEY_ID=given SECRET_ACCESS_KEY=s ", "CONTAINER_CREDENTIALS_FULL_URI=MOCK/container "
	for variables, want := range map[string]string{
		keys:                                    "given in asked",
		keys + "PROFILE=plain":                  "given in eu-west-1",
		"PROFILE=plain REGION=here":             "filed in here",
		"PROFILE=second":                        "two-by-one-by-filed in asked",
		container + "PROFILE=hosted":            "three-by-container",
		"PROFILE=web":                           "four-by-jwt",
		container:                               "container in",
		"EC2_METADATA_DISABLED=":                "machine in",
		"":                                      "there are no AWS credentials",
		"ACCESS_KEY_ID=given":                   "only one of",
		"PROFILE=typo":                          "profile, typo",
		"PROFILE=loop":                          "cannot use the AWS configuration",
		"CONFIG_FILE=DIR/broken":                "there are no AWS credentials",
		"PROFILE=plain.readonly":                "printed in asked",
		"PROFILE=garbled":                       "cannot get the AWS credentials",
		"PROFILE=login":                         "sso-by-renewed",
		keys + "ENDPOINT_URL_S3=MOCK/some/path": "not the address of a server",

		"WEB_IDENTITY_TOKEN_FILE=DIR/token ROLE_ARN=pod": "pod-by-jwt",
		"WEB_IDENTITY_TOKEN_FILE=DIR/gone ROLE_ARN=pod":  "cannot get the AWS credentials",
	} {
		storagetest.ForgetAWS(t)
		confined := storage.Proxy
		storage.Proxy = func(r *http.Request) (*url.URL, error) {
			routed.Add(1)
			return confined(r)
		}
		const always = "ENDPOINT_URL=MOCK ENDPOINT_URL_SSO=MOCK ENDPOINT_URL_SSO_OIDC=MOCK EC2_METADATA_SERVICE_ENDPOINT=MOCK " +
			"CONFIG_FILE=DIR/config SHARED_CREDENTIALS_FILE=DIR/credentials "
		for variable := range strings.FieldsSeq(always + variables) {
			name, value, _ := strings.Cut(variable, "=")
			t.Setenv("AWS_"+name, fill.Replace(value))
		}
		var data []byte
		store, err := storage.Open(t.Context(), "s3://bucket")
		if err == nil {
			data, _, err = store.Get(t.Context(), "who")
		}
		if got := fmt.Sprint(string(data), " ", err); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %q, want %q", variables, got, want)
		}
	}
}

func TestAWriteThatMeetsAnotherIsSentAgain(t *testing.T) {
	var conflicts atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodDelete:
			w.WriteHeader(http.StatusNoContent)
		case strings.Contains(r.URL.Path, ".swap"):
			w.WriteHeader(http.StatusPreconditionFailed)
		case conflicts.Add(1) <= 2:
			w.WriteHeader(http.StatusConflict)
			fmt.Fprint(w, "<Error><Code>ConditionalRequestConflict</Code></Error>")
		default:
			w.Header().Set("ETag", `"landed"`)
		}
	}))
	defer server.Close()
	storagetest.ForgetAWS(t)
	for name, value := range map[string]string{"ENDPOINT_URL": server.URL, "REGION": "here", "ACCESS_KEY_ID": "a", "SECRET_ACCESS_KEY": "s"} {
		t.Setenv("AWS_"+name, value)
	}
	store, err := storage.Open(t.Context(), "s3://bucket")
	if err != nil {
		t.Fatal(err)
	}
	if version, err := store.Swap(t.Context(), "commit", storage.Absent, []byte("x")); version != "landed" {
		t.Errorf("got %q, %v", version, err)
	}
}
