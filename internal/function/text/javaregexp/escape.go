package javaregexp

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// span returns the class of a range, in the letter cases that the flags allow.
func (t *translation) span(low, high rune) class {
	if t.has(ignoreCase) {
		return class{{low, high}}.folded(t.has(unicodeCase))
	}
	return class{{low, high}}
}

// bracketed reads a class after its [.
func (t *translation) bracketed() class {
	defer t.enter()()
	negate, result := t.take("^"), anything
	var members class
	for first, empty := true, true; ; first = false {
		switch t.skipComments(); {
		case t.rest == "":
			t.fail("a [ is not closed")
			return nil
		case !first && t.take("]"):
			if !empty {
				result = result.intersected(union(members))
			}
			if negate {
				return result.negated()
			}
			return result
		case t.take("&&"):
			if !empty {
				result = result.intersected(union(members))
			}
			members, empty = nil, true
		default:
			if members, empty = append(members, t.member()...), false; len(members) > maxTranslation/16 {
				t.fail("it is too large")
			}
		}
	}
}

func (t *translation) member() class {
	if t.take("[") {
		return t.bracketed()
	}
	low := t.next()
	if low == '\\' {
		if c, ok := t.escapedClass(); ok {
			return c
		}
		low = t.escapedCharacter()
	}
	high := low
	if !strings.HasPrefix(t.rest, "-]") && !strings.HasPrefix(t.rest, "-[") && t.take("-") {
		if high = t.next(); high == '\\' {
			high = t.escapedCharacter()
		}
	}
	if high < low {
		t.fail("the range %c-%c is backwards", low, high)
	}
	return t.span(low, high)
}

// escapedClass reads an escape such as \d or \p{L} after its backslash, if one comes.
func (t *translation) escapedClass() (c class, ok bool) {
	if t.rest == "" || !strings.Contains("dDsSwWhHvVpP", t.rest[:1]) {
		return nil, false
	}
	letter := t.next()
	name := map[rune]string{'d': "Digit", 's': "Space", 'w': "Word"}[unicode.ToLower(letter)]
	switch unicode.ToLower(letter) {
	case 'h':
		c = horizontal
	case 'v':
		c = vertical
	case 'p':
		if name = string(t.next()); name == "{" {
			name = t.until("}")
		}
		fallthrough
	default:
		if c, ok = property(name, t.has(unicodeClasses)); !ok {
			t.fail(`\p{%s} is unknown or not supported`, name)
		} else if t.has(ignoreCase) {
			c = c.folded(posix[name] == "" || t.has(unicodeClasses))
		}
	}
	if unicode.IsUpper(letter) {
		return c.negated(), true
	}
	return c, true
}

// escapedCharacter reads an escape that stands for one character, after its backslash.
func (t *translation) escapedCharacter() rune {
	switch r := t.next(); {
	case strings.ContainsRune("tnrfae", r):
		return rune("\t\n\r\f\a\x1b"[strings.IndexRune("tnrfae", r)])
	case r == 'c':
		return t.next() ^ 64
	case r == '0':
		n := min(len(t.rest)-len(strings.TrimLeft(t.rest, "01234567")), 3)
		if n == 3 && t.rest[0] > '3' {
			n = 2
		}
		return t.code(t.digits(n), 8)
	case r == 'x' && t.take("{"):
		return t.code(t.until("}"), 16)
	case r == 'x':
		return t.code(t.digits(2), 16)
	case r == 'u':
		r = t.code(t.digits(4), 16)
		if r>>10 == 0xd800>>10 && len(t.rest) >= 6 && t.rest[:2] == `\u` {
			if low, _ := strconv.ParseUint(t.rest[2:6], 16, 16); low>>10 == 0xdc00>>10 {
				r, t.rest = utf16.DecodeRune(r, rune(low)), t.rest[6:]
			}
		}
		return r
	case r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)):
		t.fail(`the escape \%c is unknown or not supported here`, r)
		return r
	default:
		return r
	}
}

func (t *translation) digits(n int) (digits string) {
	if len(t.rest) >= n {
		digits, t.rest = t.rest[:n], t.rest[n:]
	}
	return digits
}

func (t *translation) code(digits string, base int) rune {
	code, err := strconv.ParseUint(digits, base, 32)
	if err != nil || code > unicode.MaxRune {
		t.fail("an escape has no valid character code")
		return 0
	}
	return rune(code)
}

// escapedAtom reads any escape outside a class, after its backslash.
func (t *translation) escapedAtom() string {
	if c, ok := t.escapedClass(); ok {
		return c.String()
	}
	switch {
	case t.take("A"):
		t.needs.before = true
		return `\A`
	case t.take("z"):
		return `\z`
	case t.take("Z"):
		return t.lineEnd(false)
	case t.take("G"):
		t.needs.backtracking = true
		return `\G`
	case t.take("R"):
		return `(?:\r\n|` + vertical.String() + `)`
	case t.take("b"):
		return t.boundary(`\b`, `(?:(?<=%[1]s)(?!%[1]s)|(?<!%[1]s)(?=%[1]s))`)
	case t.take("B"):
		return t.boundary(`\B`, `(?:(?<=%[1]s)(?=%[1]s)|(?<!%[1]s)(?!%[1]s))`)
	case t.take("k<"):
		name := t.until(">")
		if t.names[name] == 0 {
			t.fail("there is no group %s", name)
		}
		return t.reference(t.names[name])
	case t.rest != "" && t.rest[0]-'1' < 9:
		var group int
		group, t.rest = groupNumber(t.rest, t.groups)
		return t.reference(group)
	default:
		r := t.escapedCharacter()
		return t.span(r, r).String()
	}
}

// groupNumber reads one digit, and then as many more as still give the number of a group.
func groupNumber(s string, groups int) (group int, rest string) {
	group, rest = int(s[0]-'0'), s[1:]
	for rest != "" && rest[0]-'0' < 10 && group*10+int(rest[0]-'0') <= groups {
		group, rest = group*10+int(rest[0]-'0'), rest[1:]
	}
	return group, rest
}

func (t *translation) boundary(plain, exact string) string {
	if t.needs.words, t.needs.before = true, true; strings.HasPrefix(t.rest, "{g}") {
		t.fail(`\b{g} is not supported`)
	}
	if t.exact {
		return fmt.Sprintf(exact, `[\p{L}\p{Nd}\p{Mn}_]`)
	}
	return plain
}

func (t *translation) reference(group int) string {
	if t.needs.backtracking = true; t.has(ignoreCase) {
		return fmt.Sprintf(`(?i:\%d)`, group)
	}
	return fmt.Sprintf(`(?:\%d)`, group)
}
