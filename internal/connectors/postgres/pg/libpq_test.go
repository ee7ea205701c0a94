package pg

import (
	"crypto/tls"
	"slices"
	"strings"
	"testing"
)

func TestLibpqParametersStayWithTheClient(t *testing.T) {
	config, err := parseURL("postgres://one,two/d?hostaddr=127.0.0.1,::1&keepalives=1&keepalives_idle=5&keepalives_interval=1&keepalives_count=2" +
		"&gssencmode=disable&sslmode=verify-full&ssl_min_protocol_version=TLSv1.3&fallback_application_name=app&work_mem=1MB")
	if err != nil {
		t.Fatal(err)
	}
	c := config.ConnConfig
	if p := c.RuntimeParams; len(p) != 2 || p["application_name"] != "app" || p["work_mem"] != "1MB" {
		t.Errorf("the server gets %v", p)
	}
	if addresses, _ := c.LookupFunc(t.Context(), "two"); !slices.Equal(addresses, []string{"::1"}) {
		t.Errorf("the second host is at %v", addresses)
	}
	if second := c.Fallbacks[0].TLSConfig; second.ServerName != "two" || second.MinVersion != tls.VersionTLS13 {
		t.Errorf("its TLS is for %s, from version %x", second.ServerName, second.MinVersion)
	}
}

func TestAnAddressWithNoHostHasTLS(t *testing.T) {
	for _, url := range []string{"postgres:///d?hostaddr=127.0.0.1&sslmode=require", "hostaddr=127.0.0.1 sslmode=require"} {
		if config, err := parseURL(url); err != nil || config.ConnConfig.TLSConfig == nil {
			t.Errorf("%s has no TLS: %v", url, err)
		}
	}
}

func TestParametersThatAreRefused(t *testing.T) {
	for _, parameter := range []string{"sslcrl=hunter2", "gssencmode=require", "keepalives_idle=hunter2", "hostaddr=hunter2"} {
		name, _, _ := strings.Cut(parameter, "=")
		if _, err := parseURL("postgres://h/d?" + parameter); err == nil || !strings.Contains(err.Error(), name) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives %v", parameter, err)
		}
	}
}
