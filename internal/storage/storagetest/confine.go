package storagetest

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/mbatch-engine/mbatch/internal/storage"
)

// confine fails the test at any request for something other than loopback, and sends none. A client that missed its
// endpoint would otherwise ask Amazon's hosts, or the machine's metadata service.
func confine(t testing.TB) {
	refuse := func(what string) error {
		t.Errorf("the test may reach only loopback, and asked for %s", what)
		return errors.New("refused by the test")
	}
	// Child processes get a proxy that forwards nothing.
	trap := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, refuse(r.Host).Error(), http.StatusForbidden)
	}))
	for name, value := range map[string]string{"http_proxy": trap.URL, "https_proxy": trap.URL, "no_proxy": "127.0.0.1,::1,localhost"} {
		t.Setenv(name, value)
		t.Setenv(strings.ToUpper(name), value)
	}
	proxy, resolver := storage.Proxy, net.DefaultResolver
	t.Cleanup(func() {
		storage.Proxy, net.DefaultResolver = proxy, resolver
		trap.Close()
	})
	storage.Proxy = func(r *http.Request) (*url.URL, error) {
		if host := r.URL.Hostname(); host != "localhost" && !net.ParseIP(host).IsLoopback() {
			return nil, refuse(host)
		}
		return nil, nil
	}
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, refuse("the address of a name")
	}}
}
