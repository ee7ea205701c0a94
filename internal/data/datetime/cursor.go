package datetime

import "strings"

// cursor reads text from left to right.
type cursor struct {
	text string
	at   int
}

func (c *cursor) done() bool   { return c.at == len(c.text) }
func (c *cursor) rest() string { return c.text[c.at:] }

func (c *cursor) take(b byte) bool {
	if c.at < len(c.text) && c.text[c.at] == b {
		c.at++
		return true
	}
	return false
}

// takeWord takes word in any letter case.
func (c *cursor) takeWord(word string) bool {
	if rest := c.rest(); len(rest) >= len(word) && strings.EqualFold(rest[:len(word)], word) {
		c.at += len(word)
		return true
	}
	return false
}

// takeSign takes an optional sign and reports whether it is a minus.
func (c *cursor) takeSign() bool { return !c.take('+') && c.take('-') }

// skipSpace reports whether there was any.
func (c *cursor) skipSpace() bool {
	start := c.at
	for c.at < len(c.text) && c.text[c.at] <= ' ' {
		c.at++
	}
	return c.at > start
}

// number reads up to most digits.
func (c *cursor) number(most int) (value, digits int) {
	for ; digits < most && c.at < len(c.text) && c.text[c.at]-'0' <= 9; digits++ {
		value = value*10 + int(c.text[c.at]-'0')
		c.at++
	}
	return value, digits
}

// digitsAhead counts the digits that come next.
func (c *cursor) digitsAhead() int {
	n := 0
	for c.at+n < len(c.text) && c.text[c.at+n]-'0' <= 9 {
		n++
	}
	return n
}

var powersOfTen = [...]int64{1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}

// fraction reads the digits after a second's decimal point as microseconds, and drops those past the sixth.
func (c *cursor) fraction() (micros int64, digits int) {
	value, digits := c.number(6)
	dropped := c.digitsAhead()
	c.at += dropped
	return int64(value) * powersOfTen[6-digits], digits + dropped
}

// Trim drops the spaces and control characters around s, as Spark's casts from text do.
func Trim(s string) string {
	for len(s) > 0 && (s[0] <= ' ' || s[0] == 0x7f) {
		s = s[1:]
	}
	for len(s) > 0 && (s[len(s)-1] <= ' ' || s[len(s)-1] == 0x7f) {
		s = s[:len(s)-1]
	}
	return s
}
