// Package secret keeps the values that scripts take from the environment out of all that mbatch shows or stores.
// The environment is the process's, and so is the list of secrets.
package secret

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// shortest is the length from which a value is looked for in free text. A shorter one, such as 1 or eu, stands in
// too many messages by chance, so it is hidden only where its origin is known: in plans, column names and state.
const shortest = 4

// masker finds the spellings of the secrets.
type masker struct {
	references map[string]string // by lower-case spelling
	pattern    *regexp.Regexp
}

var (
	adding  sync.Mutex
	current atomic.Pointer[masker]
)

// Reference returns how a script names an environment variable.
func Reference(name string) string { return "${env:" + name + "}" }

// Add makes the value of an environment variable a secret from now on.
func Add(name, value string) {
	adding.Lock()
	defer adding.Unlock()
	references := map[string]string{}
	if m := current.Load(); m != nil {
		maps.Copy(references, m.references)
	}
	known, quoted := len(references), strconv.Quote(value)
	for _, spelling := range []string{
		value, strings.TrimSpace(value), quoted[1 : len(quoted)-1], path.Clean(value), url.QueryEscape(value), url.PathEscape(value),
	} {
		if len(spelling) >= shortest {
			references[strings.ToLower(strings.ToValidUTF8(spelling, "\uFFFD"))] = Reference(name)
		}
	}
	if len(references) == known {
		return
	}
	// A reference is matched too, and left alone, so that masking twice is masking once.
	choices := []string{`\$\{env:[\w.-]+\}`}
	for _, spelling := range slices.SortedFunc(maps.Keys(references), func(a, b string) int { return len(b) - len(a) }) {
		choices = append(choices, regexp.QuoteMeta(spelling))
	}
	current.Store(&masker{references, regexp.MustCompile("(?i)" + strings.Join(choices, "|"))})
}

// Mask returns text with a reference in place of each secret.
func Mask(text string) string {
	m := current.Load()
	if m == nil {
		return text
	}
	return m.pattern.ReplaceAllStringFunc(text, func(found string) string {
		if strings.HasPrefix(found, "${env:") {
			return found
		}
		if reference, ok := m.references[strings.ToLower(found)]; ok {
			return reference
		}
		return Reference("...")
	})
}

// In reports whether text holds a secret.
func In(text string) bool { return Mask(text) != text }

// MaskError returns err with its text masked.
func MaskError(err error) error {
	if err == nil || !In(err.Error()) {
		return err
	}
	return maskedError{err}
}

type maskedError struct{ error }

func (e maskedError) Error() string { return Mask(e.error.Error()) }
func (e maskedError) Unwrap() error { return e.error }

const (
	digestPrefix = "secret-"
	// digestRounds makes each guess at a secret cost tens of milliseconds.
	digestRounds = 200_000
)

var digests sync.Map // by salt and text

// Digest returns a salted, slow digest, by which a text that holds a secret is recognised without being stored.
func Digest(salt, text string) string {
	key := [2]string{salt, text}
	if digest, ok := digests.Load(key); ok {
		return digest.(string)
	}
	salted := sha256.Sum256([]byte(salt))
	sum, _ := pbkdf2.Key(sha256.New, text, salted[:], digestRounds, 16) // it fails only for a length out of range
	digest := digestPrefix + hex.EncodeToString(sum)
	digests.Store(key, digest)
	return digest
}

var digestPattern = regexp.MustCompile(digestPrefix + "[0-9a-f]{32}")

// HasDigest reports whether text holds the result of a Digest.
func HasDigest(text string) bool {
	return strings.Contains(text, digestPrefix) && digestPattern.MatchString(text)
}

// Seal returns text or, if it holds a secret, its Digest.
func Seal(salt, text string) string {
	if In(text) {
		return Digest(salt, text)
	}
	return text
}

// Matches reports whether Seal made sealed of text, whether or not that is a secret now.
func Matches(salt, sealed, text string) bool {
	return sealed == text || HasDigest(sealed) && sealed == Digest(salt, text)
}
