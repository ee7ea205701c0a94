package source

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/mbatch-engine/mbatch/internal/fault"
)

// secured returns a cluster with an empty topic, which its own clients cannot reach.
func secured(t *testing.T, options ...kfake.Opt) *cluster {
	fake := startFake(t, append(options, kfake.NumBrokers(1), kfake.SeedTopics(1, "t"))...)
	return &cluster{TB: t, address: fake.ListenAddrs()[0], topic: "t"}
}

func with(base opts, pairs ...string) opts {
	result := maps.Clone(base)
	for i := 0; i < len(pairs); i += 2 {
		result[pairs[i]] = pairs[i+1]
	}
	return result
}

func (c *cluster) refuses(extra opts, parts ...string) {
	c.Helper()
	_, err := c.source(extra).Open(c.Context(), specOf(nil))
	wantFault(c, err, fault.KindOutage, parts...)
}

func TestSASL(t *testing.T) {
	t.Parallel()
	for mechanism, module := range map[string]string{"PLAIN": "Plain", "SCRAM-SHA-256": "Scram", "SCRAM-SHA-512": "Scram"} {
		c := secured(t, kfake.EnableSASL(), kfake.Superuser(mechanism, "me", `s3cret "a";`))
		base := opts{"kafka.security.protocol": "SASL_PLAINTEXT", "kafka.sasl.mechanism": mechanism}
		c.open(with(base, "kafka.sasl.jaas.config",
			"a.b."+module+"LoginModule required\n username=me password=\"s3cret \\\"a\\\";\";")).expect()
		c.refuses(with(base, "kafka.sasl.username", "me", "kafka.sasl.password", "s3cret"), "password")
	}
}

// selfSigned returns a certificate for a host name or address, and its key, in PEM.
func selfSigned(host string) (certificate, key string) {
	private := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), DNSNames: []string{host}}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	}
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return encode("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, template, private.Public(), private))),
		encode("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(private)))
}

func serving(certificate, key string) *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair([]byte(certificate), []byte(key)))}}
}

func TestClientCertificates(t *testing.T) {
	t.Parallel()
	certificate, key := selfSigned("127.0.0.1")
	config := serving(certificate, key)
	config.ClientAuth = tls.RequireAnyClientCert
	c := secured(t, kfake.TLS(config))
	file := filepath.Join(t.TempDir(), "store.pem")
	c.check(os.WriteFile(file, []byte(key+certificate), 0o600))
	ssl := opts{"kafka.security.protocol": "SSL"}
	trusting := with(ssl, "kafka.ssl.truststore.location", file)
	c.open(with(trusting, "kafka.ssl.keystore.location", file)).expect()
	c.open(with(trusting, "kafka.ssl.keystore.key", strings.ReplaceAll(key, "\n", " "),
		"kafka.ssl.keystore.certificate.chain", certificate)).expect()
	c.refuses(trusting, "client certificate")
	c.refuses(ssl, "kafka.ssl.truststore.location")
	c.refuses(nil, "kafka.security.protocol")
	_, err := c.source(with(ssl, "kafka.ssl.keystore.location", "s3cret")).Open(t.Context(), specOf(nil))
	wantFault(t, err, fault.KindScript, "cannot read the file")
}

func TestHostCheck(t *testing.T) {
	t.Parallel()
	certificate, key := selfSigned("broker.test")
	stranger, _ := selfSigned("broker.test")
	c := secured(t, kfake.TLS(serving(certificate, key)))
	trusting := opts{"kafka.security.protocol": "SSL", "kafka.ssl.truststore.certificates": certificate}
	c.refuses(trusting, "by a name that its certificate holds")
	unchecked := with(trusting, "kafka.ssl.endpoint.identification.algorithm", "")
	c.open(unchecked).expect()
	c.refuses(with(unchecked, "kafka.ssl.truststore.certificates", stranger), "certificate authority")
}

func TestUnreachable(t *testing.T) {
	t.Parallel()
	c := secured(t)
	silent := must(net.Listen("tcp", "127.0.0.1:0"))
	c.open(opts{"kafka.bootstrap.servers": silent.Addr().String() + "," + c.address}).expect()
	c.check(silent.Close())
	c.refuses(opts{"kafka.bootstrap.servers": silent.Addr().String()}, silent.Addr().String(), "broker is running")
}
