package format

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/options"
)

// Match says how well a name in the data fits a declared one.
type Match uint8

// The matches, from the worst.
const (
	NoMatch Match = iota
	Near          // the same words, joined in another way
	Loose         // the same but for letter case, or spaces around it
	Exact
)

// Matcher finds declared fields by the names that data gives them.
type Matcher struct{ exact, loose, near map[string]int }

// NewMatcher returns a matcher in which the first of equally good fields wins.
func NewMatcher(fields []types.Field) Matcher {
	m := Matcher{map[string]int{}, map[string]int{}, map[string]int{}}
	for i, field := range slices.Backward(fields) {
		loose := LooseName(field.Name)
		m.exact[field.Name], m.loose[loose], m.near[joinWords(loose)] = i, i, i
	}
	return m
}

// Match returns the place of the field that best fits a name, or -1.
func (m Matcher) Match(name string) (int, Match) {
	if i, ok := m.exact[name]; ok {
		return i, Exact
	}
	loose := LooseName(name)
	if i, ok := m.loose[loose]; ok {
		return i, Loose
	}
	if i, ok := m.near[joinWords(loose)]; ok {
		return i, Near
	}
	return -1, NoMatch
}

// Knows reports whether a name matches any field.
func (m Matcher) Knows(name string) bool {
	_, match := m.Match(name)
	return match != NoMatch
}

func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' }

// LooseName is the same for names that match loosely.
func LooseName(name string) string {
	return strings.ToLower(norm.NFC.String(strings.TrimFunc(name, isBlank)))
}

// joinWords drops what stands between words. Leading marks stay, since _id and id are often both there.
func joinWords(name string) string {
	words := strings.TrimLeft(name, "_")
	return name[:len(name)-len(words)] + strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == '.' || isBlank(r) {
			return -1
		}
		return r
	}, words)
}

// AllowMissing returns the option that lets a declared column be absent from the data.
func AllowMissing(set *options.Set) bool { return set.Bool("allowMissingColumns") }

// AllowMissingHint names that option.
const AllowMissingHint = "To read a column that is not there as NULL, set 'allowMissingColumns' = 'true'."

// NearMiss reports a field that is absent, though a key much like it is there.
func NearMiss(declared, found string) *RecordError {
	found = Excerpt([]byte(found), 100)
	return &RecordError{
		Field:  declared,
		Reason: fmt.Sprintf("it is missing, but there is a key '%s'", found),
		Hint:   fmt.Sprintf("Declare it as %s. %s", types.QuoteName(found), AllowMissingHint),
	}
}

// All returns the place of each field.
func All(fields []types.Field) []int {
	places := make([]int, len(fields))
	for i := range places {
		places[i] = i
	}
	return places
}
