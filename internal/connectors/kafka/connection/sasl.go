package connection

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/options"
)

// The SASL mechanisms.
const (
	Plain       = "PLAIN"
	ScramSHA256 = "SCRAM-SHA-256"
	ScramSHA512 = "SCRAM-SHA-512"
	OAuthBearer = "OAUTHBEARER"
)

const (
	mechanismOption = "kafka.sasl.mechanism"
	jaasOption      = "kafka.sasl.jaas.config"
	usernameOption  = "kafka.sasl.username"
	passwordOption  = "kafka.sasl.password"
)

var (
	passwordOptions = []string{usernameOption, passwordOption}
	saslOptions     = slices.Concat([]string{mechanismOption, jaasOption}, passwordOptions, oauthOptions)
)

// SASL is a login.
type SASL struct {
	Mechanism          string
	Username, Password string
	OAuth              *OAuth // in place of those, for OAuthBearer
}

// jaas is one login module.
type jaas struct {
	mechanism string // or "" if it serves several
	values    map[string]string
}

func readSASL(set *options.Set) *SASL {
	module := options.ParseOr(set, jaasOption, jaas{mechanism: Plain}, parseJAAS)
	login := &SASL{Mechanism: set.ChoiceOr(mechanismOption, module.mechanism)}
	if login.Mechanism == OAuthBearer {
		refuse(set, passwordOptions, mechanismOption, "PLAIN or SCRAM")
		login.OAuth = readOAuth(set, module.values)
		return login
	}
	refuse(set, oauthOptions, mechanismOption, OAuthBearer)
	login.Username = set.StringOr(usernameOption, module.values["username"])
	login.Password = set.StringOr(passwordOption, module.values["password"])
	if login.Username == "" || login.Password == "" {
		set.Fail(protocolOption, "SASL needs '%s', or both '%s' and '%s'", jaasOption, usernameOption, passwordOption)
	}
	if login.Mechanism == "" {
		set.Fail(jaasOption, "ScramLoginModule needs '%s' = '%s' or '%s'", mechanismOption, ScramSHA256, ScramSHA512)
	}
	return login
}

// Remedy says what to do when a broker refuses the login, which may be nil.
func (s *SASL) Remedy() string {
	if s != nil && s.OAuth != nil {
		return "Check that the broker takes the token's issuer, audience and scope, and that it has not expired."
	}
	return "Check the SASL user name and password, and '" + mechanismOption + "'."
}

const jaasPair = `([\w.]+)\s*=\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s;"']+)`

var (
	jaasEntry  = regexp.MustCompile(`^[\w.]*?(Plain|Scram|OAuthBearer)LoginModule\s+[a-zA-Z]+((?:\s+` + jaasPair + `)*)\s*;?$`)
	jaasPairs  = regexp.MustCompile(jaasPair)
	jaasEscape = regexp.MustCompile(`\\(.)`)
)

// parseJAAS reads one login module. Its errors quote nothing, since any part of the text may be a password.
func parseJAAS(text string) (jaas, error) {
	entry := jaasEntry.FindStringSubmatch(text)
	if entry == nil {
		return jaas{}, errors.New(`it must be a PlainLoginModule, ScramLoginModule or OAuthBearerLoginModule, as in ` +
			`org.apache.kafka.common.security.plain.PlainLoginModule required username="…" password="…";`)
	}
	module := jaas{map[string]string{"Plain": Plain, "OAuthBearer": OAuthBearer}[entry[1]], map[string]string{}}
	for _, pair := range jaasPairs.FindAllStringSubmatch(entry[2], -1) {
		value := pair[2]
		if strings.ContainsAny(value[:1], `"'`) {
			value = jaasEscape.ReplaceAllString(value[1:len(value)-1], "$1")
		}
		module.values[pair[1]] = value
	}
	return module, nil
}
