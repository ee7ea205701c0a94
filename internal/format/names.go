package format

import (
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/mbatch-engine/mbatch/internal/options"
	"github.com/mbatch-engine/mbatch/internal/types"
)

// Match says how well a name in the data fits a declared one.
type Match uint8

// The matches, from the worst.
const (
	NoMatch Match = iota
	Near          // the same words, joined in another way: worth an error, but not to be taken for granted
	Loose         // the same but for letter case, or spaces around it
	Exact
)

// MatchName returns the place of the field that best fits a name in the data, or -1.
func MatchName(fields []types.Field, name string) (int, Match) {
	loose := looseName(name)
	words := joinWords(loose)
	place, best := -1, NoMatch
	for i, field := range fields {
		if field.Name == name {
			return i, Exact
		}
		if declared := looseName(field.Name); best < Loose && declared == loose {
			place, best = i, Loose
		} else if best < Near && joinWords(declared) == words {
			place, best = i, Near
		}
	}
	return place, best
}

func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' }

func looseName(name string) string {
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
func AllowMissing(set *options.Set) bool { return set.Bool("allowMissingColumns", false) }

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
