package connection

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/options"
)

const (
	trustTypeOption   = "kafka.ssl.truststore.type"
	trustFileOption   = "kafka.ssl.truststore.location"
	trustTextOption   = "kafka.ssl.truststore.certificates"
	keyTypeOption     = "kafka.ssl.keystore.type"
	keyFileOption     = "kafka.ssl.keystore.location"
	keyTextOption     = "kafka.ssl.keystore.key"
	chainTextOption   = "kafka.ssl.keystore.certificate.chain"
	keyPasswordOption = "kafka.ssl.key.password"
	hostCheckOption   = "kafka.ssl.endpoint.identification.algorithm"
	versionsOption    = "kafka.ssl.enabled.protocols"
	tlsProtocolOption = "kafka.ssl.protocol"
)

// UntrustedRemedy says what to do about a broker's certificate that does not verify.
const UntrustedRemedy = "Give the broker's certificate authority in '" + trustFileOption + "', " +
	"and reach the broker by a name that its certificate holds."

var tlsOptions = []string{
	trustTypeOption, trustFileOption, trustTextOption, keyTypeOption, keyFileOption, keyTextOption, chainTextOption,
	keyPasswordOption, hostCheckOption, versionsOption, tlsProtocolOption,
}

// TLS says whom to trust and which certificate to show.
type TLS struct {
	trust, identity pemSource
	checkHost       bool
	oldest, newest  uint16
}

// pemSource is PEM text, or the file that holds it, with the option that gave it.
type pemSource struct{ option, file, text string }

func readTLS(set *options.Set) *TLS {
	set.Choice(trustTypeOption)
	set.Choice(keyTypeOption)
	if _, given := set.Lookup(keyPasswordOption); given {
		set.Fail(keyPasswordOption, "encrypted keys are not supported; decrypt the key with `openssl pkey`")
	}
	t := &TLS{
		trust:     readPEM(set, trustFileOption, trustTextOption),
		identity:  readPEM(set, keyFileOption, keyTextOption, chainTextOption),
		checkHost: set.Choice(hostCheckOption) != "",
		oldest:    tls.VersionTLS12,
		newest:    tls.VersionTLS13,
	}
	enabled := set.String(versionsOption)
	if !strings.Contains(enabled, "TLSv1.2") {
		t.oldest = tls.VersionTLS13
	}
	if set.Choice(tlsProtocolOption) == "TLSv1.2" ||
		!strings.Contains(enabled, "TLSv1.3") {
		t.newest = tls.VersionTLS12
	}
	if t.oldest > t.newest {
		set.Fail(versionsOption, "it leaves neither TLSv1.2 nor TLSv1.3")
	}
	return t
}

func readPEM(set *options.Set, fileOption string, textOptions ...string) pemSource {
	var source pemSource
	for _, name := range textOptions {
		if text, given := set.Lookup(name); given {
			source.option, source.text = name, source.text+text+"\n"
		}
	}
	if file, given := set.Lookup(fileOption); given {
		if source.option != "" {
			set.Fail(fileOption, "give either it or '%s'", source.option)
		}
		source = pemSource{option: fileOption, file: file}
	}
	return source
}

var pemBoundary = regexp.MustCompile(`\s*(-----(?:BEGIN|END) [A-Z0-9 ]+-----)\s*`)

// load returns the text with each boundary on a line of its own: Java's properties often hold PEM on one line.
func (p pemSource) load() ([]byte, error) {
	text := []byte(p.text)
	if p.file != "" {
		var err error
		if text, err = os.ReadFile(p.file); err != nil {
			// The path is left out, since a key may have been pasted in its place.
			if failure, ok := errors.AsType[*fs.PathError](err); ok {
				err = failure.Err
			}
			return nil, p.mistake("cannot read the file: " + err.Error())
		}
	}
	return pemBoundary.ReplaceAll(text, []byte("\n$1\n")), nil
}

func (p pemSource) mistake(problem string) error {
	err := fault.Script("INVALID_OPTION.VALUE", "option '%s': %s", p.option, problem)
	err.Option = p.option
	return err
}

// Config reads the certificates. It returns nil for a nil TLS.
func (t *TLS) Config() (*tls.Config, error) {
	if t == nil {
		return nil, nil
	}
	config := &tls.Config{MinVersion: t.oldest, MaxVersion: t.newest}
	if t.trust.option != "" {
		text, err := t.trust.load()
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, t.trust.mistake("it holds no PEM certificate; convert a JKS or PKCS12 store to PEM")
		}
	}
	if t.identity.option != "" {
		text, err := t.identity.load()
		if err != nil {
			return nil, err
		}
		certificate, err := tls.X509KeyPair(text, text)
		if err != nil {
			return nil, t.identity.mistake("it needs a PEM certificate chain and its unencrypted key: " + err.Error())
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	if !t.checkHost {
		// As in Java, only the name goes unchecked: the chain must still lead to a trusted root.
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error {
			return verifyChain(state.PeerCertificates, config.RootCAs)
		}
	}
	return config, nil
}

func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	intermediates := x509.NewCertPool()
	for _, certificate := range chain[1:] {
		intermediates.AddCert(certificate)
	}
	if _, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates}); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}
