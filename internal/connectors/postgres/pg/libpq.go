package pg

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// errNotURL stands for the driver's error, which may quote the password.
var errNotURL = errors.New("it is not a URL such as postgres://user:password@host:5432/database")

// parameters are those of libpq that the driver does not know, and would send to the server as settings.
type parameters map[string]string

// take removes a parameter, and returns its value.
func (p parameters) take(name string) string {
	value := p[name]
	delete(p, name)
	return value
}

func parseURL(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, errNotURL
	}
	// With hostaddr and no host, the driver has settled on a local socket, and so on no TLS.
	if addresses := config.ConnConfig.RuntimeParams["hostaddr"]; addresses != "" && strings.HasPrefix(config.ConnConfig.Host, "/") {
		separator := " "
		if strings.HasPrefix(url, "postgres://") || strings.HasPrefix(url, "postgresql://") {
			separator = map[bool]string{true: "&", false: "?"}[strings.Contains(url, "?")]
		}
		if config, err = pgxpool.ParseConfig(url + separator + "host=" + addresses); err != nil {
			return nil, errNotURL
		}
	}
	c := &config.ConnConfig.Config
	p := parameters(c.RuntimeParams)
	if name := cmp.Or(p["application_name"], p.take("fallback_application_name")); name != "" {
		p["application_name"] = name
	}
	return config, cmp.Or(p.setAddresses(c), p.setKeepAlive(c), p.setTLSVersions(c), p.dropUnsupported())
}

// servers returns each server to try, once with TLS and once without if sslmode allows both.
func servers(c *pgconn.Config) []*pgconn.FallbackConfig {
	return append([]*pgconn.FallbackConfig{{Host: c.Host, Port: c.Port, TLSConfig: c.TLSConfig}}, c.Fallbacks...)
}

// setAddresses has hostaddr stand for the resolving of host, which remains the name in the certificate.
func (p parameters) setAddresses(c *pgconn.Config) error {
	list := p.take("hostaddr")
	if list == "" {
		return nil
	}
	hosts := slices.CompactFunc(servers(c), func(a, b *pgconn.FallbackConfig) bool { return a.Host == b.Host && a.Port == b.Port })
	addresses, known := strings.Split(list, ","), map[string][]string{}
	if len(hosts) > 1 && len(hosts) != len(addresses) {
		return errors.New("its hostaddr needs one address for each host")
	}
	for i, address := range addresses {
		if host := hosts[min(i, len(hosts)-1)].Host; address != "" {
			if _, err := netip.ParseAddr(address); err != nil {
				return errors.New("its hostaddr is no numeric address; a name goes in host")
			}
			known[host] = append(known[host], address)
		}
	}
	resolve := c.LookupFunc
	c.LookupFunc = func(ctx context.Context, host string) ([]string, error) {
		if addresses := known[host]; addresses != nil {
			return addresses, nil
		}
		return resolve(ctx, host)
	}
	return nil
}

func (p parameters) setKeepAlive(c *pgconn.Config) error {
	numbers := map[string]int{"keepalives": 1, "keepalives_idle": 0, "keepalives_interval": 0, "keepalives_count": 0}
	for name := range numbers {
		if text := p.take(name); text != "" {
			n, err := strconv.ParseUint(text, 10, 31)
			if err != nil {
				return fmt.Errorf("its %s is no whole number", name)
			}
			numbers[name] = int(n)
		}
	}
	dialer := &net.Dialer{Timeout: c.ConnectTimeout, KeepAlive: -1, KeepAliveConfig: net.KeepAliveConfig{
		Enable: numbers["keepalives"] != 0, Count: numbers["keepalives_count"],
		Idle:     time.Duration(numbers["keepalives_idle"]) * time.Second,
		Interval: time.Duration(numbers["keepalives_interval"]) * time.Second,
	}}
	c.DialFunc = dialer.DialContext
	return nil
}

func (p parameters) setTLSVersions(c *pgconn.Config) error {
	versions := map[string]uint16{"": 0, "tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11, "tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13}
	least, knowsLeast := versions[strings.ToLower(p.take("ssl_min_protocol_version"))]
	most, knowsMost := versions[strings.ToLower(p.take("ssl_max_protocol_version"))]
	if !knowsLeast || !knowsMost {
		return errors.New("a version of TLS in it is not one of TLSv1, TLSv1.1, TLSv1.2 and TLSv1.3")
	}
	for _, server := range servers(c) {
		if server.TLSConfig != nil {
			server.TLSConfig.MinVersion, server.TLSConfig.MaxVersion = least, most
		}
	}
	return nil
}

// unsupported has, for each of the other parameters, the values that ask for nothing which the driver lacks.
var unsupported = map[string][]string{
	"gssencmode": {"disable", "prefer"}, "gsslib": {"gssapi", "sspi"}, "gssdelegation": {"0"}, "sslcompression": {"0", "1"},
	"load_balance_hosts": {"disable"}, "requiressl": {"0"}, "requirepeer": nil, "sslcrl": nil, "sslcrldir": nil, "sslkeylogfile": nil,
	"scram_client_key": nil, "scram_server_key": nil, "oauth_issuer": nil, "oauth_client_id": nil, "oauth_client_secret": nil, "oauth_scope": nil,
}

// dropUnsupported refuses what it cannot honour, since most of that is a demand for safety.
func (p parameters) dropUnsupported() error {
	for _, name := range slices.Sorted(maps.Keys(unsupported)) {
		if value := p.take(name); value != "" && !slices.Contains(unsupported[name], value) {
			return fmt.Errorf("mbatch cannot do what its %s asks; leave that out, and use sslmode=verify-full for a safe connection", name)
		}
	}
	return nil
}
