package javaregexp

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// flags are those of (?idmsuxU), in that order.
type flags uint8

const (
	ignoreCase flags = 1 << iota
	unixLines
	multiline
	dotAll
	unicodeCase
	comments
	unicodeClasses
)

const (
	maxDepth       = 200
	maxTranslation = 4 << 20
)

// translation reads a pattern and spells it for one of the engines. It spells out every class and letter case,
// so that nothing rests on what the engines make of them.
type translation struct {
	rest  string
	exact bool // for the backtracking engine; otherwise anchors are right only for the texts that needs allows
	flags flags
	depth int
	err   error

	groups int
	names  map[string]int
	needs  needs
}

// needs says what of a pattern Go's engine cannot always do.
type needs struct {
	backtracking bool // look-around, back-references, atomic groups
	lineEnds     bool // $ or \Z, which also match before a last line break
	lines        bool // ^ or $ in multi-line mode
	words        bool // \b, which knows all letters
	before       bool // it looks at the character before a match
}

func (t *translation) fail(format string, args ...any) {
	if t.err == nil {
		t.err = fmt.Errorf(format, args...)
	}
	t.rest = ""
}

func (t *translation) has(f flags) bool { return t.flags&f != 0 }

func (t *translation) take(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

func (t *translation) next() rune {
	r, size := utf8.DecodeRuneInString(t.rest)
	if t.rest = t.rest[size:]; size == 0 {
		t.fail("it ends too early")
	}
	return r
}

func (t *translation) until(end string) string {
	text, rest, found := strings.Cut(t.rest, end)
	if t.rest = rest; !found {
		t.fail("a %s is missing", end)
	}
	return text
}

func (t *translation) skipComments() {
	for t.has(comments) {
		if t.rest = strings.TrimLeft(t.rest, " \t\n\v\f\r"); !t.take("#") {
			return
		}
		_, t.rest, _ = strings.Cut(t.rest, "\n")
	}
}

// enter counts a level of nesting until the function that it returns is called.
func (t *translation) enter() func() {
	if t.depth++; t.depth > maxDepth {
		t.fail("it nests more than %d levels deep", maxDepth)
	}
	return func() { t.depth-- }
}

// unquoted returns a pattern with each character between \Q and \E escaped.
func unquoted(pattern string) string {
	var out []byte
	for i := 0; i < len(pattern); i++ {
		switch {
		case strings.HasPrefix(pattern[i:], `\Q`):
			quoted, _, _ := strings.Cut(pattern[i+2:], `\E`)
			for _, r := range quoted {
				out = fmt.Appendf(out, `\x{%x}`, r)
			}
			i += len(quoted) + 3
		case pattern[i] == '\\' && i+1 < len(pattern):
			out = append(out, pattern[i:i+2]...)
			i++
		default:
			out = append(out, pattern[i])
		}
	}
	return string(out)
}

func translate(pattern string, exact bool) (string, *translation) {
	t := &translation{rest: unquoted(pattern), exact: exact, names: map[string]int{}}
	spelled := t.alternatives()
	if t.rest != "" {
		t.err = errors.New("a ) closes nothing")
	}
	return spelled, t
}

func (t *translation) alternatives() string {
	defer t.enter()()
	var out strings.Builder
	for t.skipComments(); t.rest != "" && t.rest[0] != ')'; t.skipComments() {
		if t.take("|") {
			out.WriteByte('|')
		} else {
			out.WriteString(t.repeated(t.atom()))
		}
		if out.Len() > maxTranslation {
			t.fail("it is too large")
		}
	}
	return out.String()
}

var quantifier = regexp.MustCompile(`^(?:[*+?]|\{(\d+)(?:,(\d*))?\})`)

func (t *translation) repeated(atom string) string {
	t.skipComments()
	parts := quantifier.FindStringSubmatch(t.rest)
	if parts == nil || atom == "" {
		return atom
	}
	t.rest = t.rest[len(parts[0]):]
	least, _ := strconv.Atoi(parts[1])
	if most, err := strconv.Atoi(parts[2]); err == nil && most < least {
		t.fail("the range %s is backwards", parts[0])
	}
	switch atom = "(?:" + atom + ")" + parts[0]; {
	case t.take("?"):
		return atom + "?"
	case t.take("+"):
		t.needs.backtracking = true
		return "(?>" + atom + ")"
	default:
		return atom
	}
}

func (t *translation) atom() string {
	if strings.HasPrefix(t.rest, "{") && quantifier.MatchString(t.rest) {
		return "(?:)" // Java repeats the empty text
	}
	switch r := t.next(); r {
	case '(':
		return t.group()
	case '[':
		return t.bracketed().String()
	case '\\':
		return t.escapedAtom()
	case '^':
		return t.lineStart()
	case '$':
		return t.lineEnd(t.has(multiline))
	case '.':
		if t.has(dotAll) {
			return anything.String()
		}
		return t.terminators().negated().String()
	case '*', '+', '?', '{':
		t.fail("%c has nothing to repeat; write \\%[1]c for the character", r)
		return ""
	default:
		return t.span(r, r).String()
	}
}

func (t *translation) terminators() class {
	if t.has(unixLines) {
		return spans("\n\n")
	}
	return terminators
}

// outsideCRLF holds except between the two characters of one line break.
func (t *translation) outsideCRLF() string {
	if t.has(unixLines) {
		return ""
	}
	return `(?!(?<=\r)\n)`
}

func (t *translation) lineStart() string {
	if t.needs.before = true; !t.has(multiline) {
		return `\A`
	}
	if t.needs.lines = true; !t.exact {
		return `(?m:^)`
	}
	return `(?<!` + t.terminators().negated().String() + `)(?!\z)` + t.outsideCRLF()
}

func (t *translation) lineEnd(ofAnyLine bool) string {
	t.needs.lineEnds, t.needs.lines = true, t.needs.lines || ofAnyLine
	switch {
	case !t.exact && ofAnyLine:
		return `(?m:$)`
	case !t.exact:
		return `\z`
	case ofAnyLine:
		return `(?!` + t.terminators().negated().String() + `)` + t.outsideCRLF()
	case t.has(unixLines):
		return `(?=\n?\z)`
	default:
		return `(?=(?:\r\n|` + terminators.String() + `)?\z)` + t.outsideCRLF()
	}
}

var groupName = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9]*$`)

func (t *translation) group() string {
	outer, opening := t.flags, "("
	for _, kind := range []string{"?=", "?!", "?<=", "?<!", "?>"} {
		if opening == "(" && t.take(kind) {
			opening, t.needs.backtracking = "("+kind, true
		}
	}
	switch {
	case opening != "(":
	case t.take("?<"):
		name := t.until(">")
		if !groupName.MatchString(name) || t.names[name] != 0 {
			t.fail("the group name %q is repeated or is not letters and digits", name)
		}
		t.groups++
		t.names[name] = t.groups
	case t.take("?"):
		if t.setFlags(); t.take(")") {
			return "" // the flags hold to the end of the group around
		} else if opening = "(?:"; !t.take(":") {
			t.fail("(? is followed by no flag or kind of group that Java has")
		}
	default:
		t.groups++
	}
	body := t.alternatives()
	if t.flags = outer; !t.take(")") {
		t.fail("a ( is not closed")
	}
	return opening + body + ")"
}

func (t *translation) setFlags() {
	for on := true; t.rest != ""; t.rest = t.rest[1:] {
		place := strings.IndexByte("idmsuxU", t.rest[0])
		if t.rest[0] == '-' && on {
			on = false
			continue
		} else if place < 0 {
			return
		}
		f := flags(1) << place
		if f == unicodeClasses {
			f |= unicodeCase
		}
		if t.flags &^= f; on {
			t.flags |= f
		}
	}
}
