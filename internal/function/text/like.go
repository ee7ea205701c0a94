package text

import (
	"strings"
	"unicode/utf8"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	expr.Register("operators",
		expr.Func("like", "text, pattern[, escape]", "Whether the pattern matches: % is any text, _ is one character, and \\ escapes.",
			bindLike),
		expr.Func("ilike", "text, pattern[, escape]", "LIKE in any letter case.", func(c *expr.Call) *expr.Expr {
			c.Want(types.String)
			c.Args[0], c.Args[1] = c.Call("lower", c.Args[0]), c.Call("lower", c.Args[1])
			return c.Call("like", c.Args...)
		}),
	)
}

var errLikeEscape = expr.NewProblem("INVALID_FORMAT", "the escape character may stand only before %, _ or itself")

func bindLike(c *expr.Call) *expr.Expr {
	escape := '\\'
	if c.Want(types.String); len(c.Args) == 3 {
		given, _ := expr.LiteralValue[string](c.Args[2])
		if utf8.RuneCountInString(given) != 1 {
			return c.Fail(fault.Script("INVALID_ESCAPE_CHAR", "the escape of %s has to be one constant character", c))
		}
		escape, _ = utf8.DecodeRuneInString(given)
	}
	pattern, known := expr.LiteralValue[string](c.Args[1])
	if !known {
		return c.Strict(types.Boolean, expr.Try2(func(text, pattern string) (bool, error) {
			if !validLike(pattern, escape) {
				return false, errLikeEscape
			}
			return matchLike(text, pattern, escape), nil
		}))
	}
	if !validLike(pattern, escape) {
		return c.Fail(fault.Script(errLikeEscape.Class, "%s: %s", c, errLikeEscape))
	}
	matches := compileLike(pattern, escape)
	return expr.Cheap(c.Strict(types.Boolean, func(f *expr.Frame) error {
		out, texts := vec.Extend[bool](f.Out, f.Len), f.Args[0]
		for i := range out {
			out[i] = matches(texts.Text(i))
		}
		return nil
	}))
}

// The wildcards, as nextLikeItem gives them.
const (
	anyText rune = -1 - iota
	anyCharacter
	badEscape
)

// nextLikeItem splits off the first character or wildcard of a pattern that is not empty.
func nextLikeItem(pattern string, escape rune) (item rune, rest string) {
	r, size := utf8.DecodeRuneInString(pattern)
	switch rest = pattern[size:]; r {
	case escape:
		if r, size = utf8.DecodeRuneInString(rest); size == 0 || r != '%' && r != '_' && r != escape {
			return badEscape, rest
		}
		return r, rest[size:]
	case '%':
		return anyText, rest
	case '_':
		return anyCharacter, rest
	default:
		return r, rest
	}
}

func validLike(pattern string, escape rune) bool {
	var item rune
	for pattern != "" && item != badEscape {
		item, pattern = nextLikeItem(pattern, escape)
	}
	return item != badEscape
}

// compileLike matches a pattern that has no _ by searching for the texts between its % signs.
func compileLike(pattern string, escape rune) func(string) bool {
	pieces := [][]byte{nil}
	for rest := pattern; rest != ""; {
		var item rune
		switch item, rest = nextLikeItem(rest, escape); item {
		case anyCharacter:
			return func(text string) bool { return matchLike(text, pattern, escape) }
		case anyText:
			pieces = append(pieces, nil)
		default:
			pieces[len(pieces)-1] = utf8.AppendRune(pieces[len(pieces)-1], item)
		}
	}
	prefix, suffix := string(pieces[0]), string(pieces[len(pieces)-1])
	if len(pieces) == 1 {
		return func(text string) bool { return text == prefix }
	}
	var middle []string
	for _, piece := range pieces[1 : len(pieces)-1] {
		middle = append(middle, string(piece))
	}
	return func(text string) bool {
		text, ok := strings.CutPrefix(text, prefix)
		for i := 0; ok && i < len(middle); i++ {
			_, text, ok = strings.Cut(text, middle[i])
		}
		return ok && strings.HasSuffix(text, suffix)
	}
}

// matchLike backtracks only to the last %, so its time is at most the product of the two lengths.
func matchLike(text, pattern string, escape rune) bool {
	var retryText, retryPattern string
	canRetry := false
	for text != "" || pattern != "" {
		if pattern != "" {
			item, rest := nextLikeItem(pattern, escape)
			if item == anyText {
				pattern, retryText, retryPattern, canRetry = rest, text, rest, true
				continue
			}
			if r, size := utf8.DecodeRuneInString(text); size > 0 && (item == r || item == anyCharacter) {
				text, pattern = text[size:], rest
				continue
			}
		}
		if !canRetry || retryText == "" {
			return false
		}
		_, size := utf8.DecodeRuneInString(retryText)
		retryText = retryText[size:]
		text, pattern = retryText, retryPattern
	}
	return true
}
