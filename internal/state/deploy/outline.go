package deploy

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Format 1 printed expressions from the optimised plan, with every cast. An outline is what such a text and a term
// have in common: their functions, columns and constants, in order.

// cutShort ends an outline of which only the start is known.
const cutShort = "…"

var (
	outlineToken = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|` + "`(?:[^`]|``)*`" + `|FRAME\([^)]*\)|DECIMAL\(\d+, ?\d+\)|` +
		`(?:ARRAY|MAP|STRUCT)<|[\pL\pN_$][\pL\pN_$.µ]*|[^\s(),]`)
	// meaningful has the upper-case words that are no part of a type.
	meaningful = strings.Fields("DESC FIRST LAST DISTINCT IGNORE FILTER OVER")
)

func (f Field) isCutShort() bool { return f.Loose && strings.HasSuffix(f.Terms[0], cutShort) }

func fitsOutline(stored, term string) bool {
	start, isStart := strings.CutSuffix(stored, cutShort)
	present := outline(term)
	// Format 1 has a subquery's answer in its place.
	return stored == present || isStart && strings.HasPrefix(present, start) || strings.Contains(term, "SUBQUERY(")
}

func outline(text string) string {
	var words []string
	nested := 0 // in a type
	for _, token := range outlineToken.FindAllString(text, -1) {
		switch {
		case len(token) > 1 && strings.HasSuffix(token, "<"):
			nested++
		case nested > 0:
			if token == ">" {
				nested--
			}
		case token[0] == '"':
			words = append(words, outlineOfConstant(token))
		case token[0] == '`':
			words = append(words, strings.Fields(outline(strings.ReplaceAll(token[1:len(token)-1], "``", "`")))...)
		case token == "cast" || unicode.IsUpper(rune(token[0])) && token[0] < unicode.MaxASCII && !slices.Contains(meaningful, token):
		default:
			if length, err := time.ParseDuration(token); err == nil {
				token = length.String()
			}
			words = append(words, token)
		}
	}
	return strings.Join(words, " ")
}

// outlineOfConstant spells a number the same in any type.
func outlineOfConstant(quoted string) string {
	if number, err := strconv.ParseFloat(quoted[1:len(quoted)-1], 64); err == nil {
		return strconv.FormatFloat(number, 'g', -1, 64)
	}
	return quoted
}
