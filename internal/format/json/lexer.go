// Package json reads and writes JSON by Spark's rules, straight to and from vectors.
package json

import (
	"bytes"
	"fmt"
	"math/bits"
	"unsafe"

	"github.com/mbatch-engine/mbatch/internal/format"
)

// dialect is what a text may hold beyond RFC 8259.
type dialect struct {
	singleQuotes, nonNumeric, comments, unquotedKeys, leadingZeros, anyEscape, controlChars bool
}

// lexer walks one text. Its methods take the place where something starts and return the place after it,
// or failed once they have set syntax.
//
// The text is followed by zeros, at which every token ends. So no loop checks for the end of the text,
// and a block can be loaded from any place up to size.
type lexer struct {
	dialect
	data   []byte // the text and its padding
	stops  []byte // see markStops
	size   int
	depth  int
	syntax *format.RecordError

	variants *variantBuilder
	// plainPairs has copyValue leave characters past U+FFFF as they are.
	plainPairs bool
}

const (
	failed  = -1
	padding = 2 * stopBlock
	// keptBuffer is the most room that a lexer holds on to after one large text.
	keptBuffer = 1 << 20
)

func (l *lexer) reset(text []byte) {
	if need := len(text) + padding; cap(l.data) < need || cap(l.data) > max(keptBuffer, 4*need) {
		l.data = make([]byte, need+need/4)
		l.stops = make([]byte, cap(l.data)/8+8)
	}
	l.data = l.data[:len(text)+padding]
	copy(l.data, text)
	*(*[padding]byte)(l.data[len(text):]) = [padding]byte{}
	markStops(l.stops[:(len(text)/stopBlock+1)*(stopBlock/8)], l.data)
	l.size, l.depth, l.syntax = len(text), 0, nil
}

// word loads the eight bytes from i on, the first in the lowest bits.
func word(data []byte, i int) uint64 {
	return *(*uint64)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(data)), i))
}

// byteAt is data[i] for a place up to size, where no bound needs checking.
func byteAt(data []byte, i int) byte {
	return *(*byte)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(data)), i))
}

const (
	ones  = 0x0101010101010101
	highs = 0x8080808080808080
)

// firstMarked is the place in a word of the first byte that has a bit set in marks.
func firstMarked(marks uint64) int { return bits.TrailingZeros64(marks) >> 3 }

func (l *lexer) fail(reason, hint string) int {
	l.syntax = &format.RecordError{Reason: reason, Hint: hint}
	return failed
}

func (l *lexer) expected(what string, i int) int {
	if i >= l.size {
		return l.fail("it is not JSON: it ends where "+what+" should follow", "")
	}
	hint := ""
	if l.data[i] == '/' {
		hint = "If that is a comment, set 'allowComments' = 'true'."
	}
	found := format.Excerpt(l.data[i:l.size], 16)
	return l.fail(fmt.Sprintf("it is not JSON: expected %s at byte %d, but found `%s`", what, i+1, found), hint)
}

// space skips white space. It never fails.
func (l *lexer) space(i int) int {
	if l.data[i] > '/' {
		return i
	}
	return l.anySpace(i)
}

func (l *lexer) anySpace(i int) int {
	if c := l.data[i]; c > ' ' && c != '/' {
		return i
	}
	return i + l.blanks(l.data[i:l.size])
}

// blanks returns the length of the white space and comments at the start of text.
func (d *dialect) blanks(text []byte) (n int) {
	for n < len(text) {
		if isSpace(text[n]) {
			n++
		} else if length := d.comment(text[n:]); length > 0 {
			n += length
		} else {
			break
		}
	}
	return n
}

// comment returns the length of the comment at the start of text, or 0 if there is no whole one.
func (d *dialect) comment(text []byte) int {
	if !d.comments {
		return 0
	}
	if bytes.HasPrefix(text, []byte("//")) {
		line, _, _ := bytes.Cut(text, []byte("\n"))
		return len(line)
	}
	if rest, ok := bytes.CutPrefix(text, []byte("/*")); ok {
		if n := bytes.Index(rest, []byte("*/")); n >= 0 {
			return n + len("/**/")
		}
	}
	return 0
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }
func isDigit(c byte) bool { return c-'0' <= 9 }

func (l *lexer) isQuote(c byte) bool { return c == '"' || c == '\'' && l.singleQuotes }

// enter steps into the array or object at i. It returns the start of the first item, or else the place after it all.
func (l *lexer) enter(i int) (next int, more bool) {
	if l.depth++; l.depth > format.MaxDepth {
		return l.fail(fmt.Sprintf("it is nested more than %d deep", format.MaxDepth), ""), false
	}
	closer := l.data[i] + 2 // in ASCII, for both kinds of bracket
	if i = l.space(i + 1); l.data[i] == closer {
		l.depth--
		return i + 1, false
	}
	return i, true
}

// advance goes from the end of an item to the start of the next, or else past closer. It passes on a failure.
func (l *lexer) advance(i int, closer byte) (next int, more bool) {
	if i == failed {
		return failed, false
	}
	if byteAt(l.data, i) == ',' && byteAt(l.data, i+1) == '"' {
		return i + 1, true
	}
	switch i = l.space(i); l.data[i] {
	case ',':
		return l.space(i + 1), true
	case closer:
		l.depth--
		return i + 1, false
	}
	return l.expected("a comma or "+string(closer), i), false
}

// key appends the key at i to dst, and returns the start of its value.
func (l *lexer) key(dst []byte, i int) ([]byte, int) {
	if l.isQuote(l.data[i]) {
		dst, i = l.unquote(dst, i)
	} else if end := l.bareKey(i); end != failed {
		dst, i = append(dst, l.data[i:end]...), end
	} else {
		return dst, failed
	}
	return dst, l.colon(i)
}

func (l *lexer) skipKey(i int) int {
	if l.isQuote(l.data[i]) {
		return l.colon(l.skipString(i))
	}
	return l.colon(l.bareKey(i))
}

func (l *lexer) bareKey(i int) int {
	end := i
	for c := l.data[end]; isDigit(c) || c|0x20-'a' < 26 || c == '_' || c == '$'; c = l.data[end] {
		end++
	}
	if end > i && l.unquotedKeys {
		return end
	}
	l.expected("a key in quotes", i)
	if end > i {
		l.syntax.Hint = "If keys have no quotes, set 'allowUnquotedFieldNames' = 'true'."
	}
	return failed
}

func (l *lexer) colon(i int) int {
	if i == failed {
		return failed
	}
	if i = l.space(i); l.data[i] != ':' {
		return l.expected("a colon", i)
	}
	return l.space(i + 1)
}

// token is the kind of a JSON value.
type token uint8

const (
	nullToken token = iota
	booleanToken
	integerToken
	fractionToken   // a number with a point or an exponent
	nonNumericToken // NaN or an infinity, without quotes
	stringToken
	arrayToken
	objectToken
)

// skip checks the value at i and steps over it.
func (l *lexer) skip(i int) (int, token) {
	var more bool
	switch c := l.data[i]; {
	case l.isQuote(c):
		return l.skipString(i), stringToken
	case isDigit(c) || c == '-' && isDigit(l.data[i+1]):
		return l.number(i)
	case c == '[':
		for i, more = l.enter(i); more; i, more = l.advance(i, ']') {
			i, _ = l.skip(i)
		}
		return i, arrayToken
	case c == '{':
		for i, more = l.enter(i); more; i, more = l.advance(i, '}') {
			if i = l.skipKey(i); i != failed {
				i, _ = l.skip(i)
			}
		}
		return i, objectToken
	}
	return l.literal(i)
}

var nonNumericWords = []string{"NaN", "Infinity", "+Infinity", "-Infinity", "+INF", "-INF"}

func (l *lexer) literal(i int) (int, token) {
	switch rest := l.data[i:]; {
	case string(rest[:4]) == "null":
		return i + 4, nullToken
	case string(rest[:4]) == "true":
		return i + 4, booleanToken
	case string(rest[:5]) == "false":
		return i + 5, booleanToken
	}
	for _, name := range nonNumericWords {
		if l.nonNumeric && string(l.data[i:i+len(name)]) == name {
			return i + len(name), nonNumericToken
		}
	}
	return l.expected("a value", i), nullToken
}

// maxNumberLength keeps the work on one number small. It is the limit of Spark's parser too.
const maxNumberLength = 1000

func (l *lexer) number(start int) (int, token) {
	first := start
	if l.data[first] == '-' {
		first++
	}
	i, kind := endOfDigits(l.data, first), integerToken
	if l.data[first] == '0' && i > first+1 && !l.leadingZeros {
		return l.fail(fmt.Sprintf("it is not JSON: the number at byte %d starts with a zero", start+1),
			"To read such numbers, set 'allowNumericLeadingZeros' = 'true'."), kind
	}
	if l.data[i] == '.' {
		if !isDigit(l.data[i+1]) {
			return l.expected("a digit", i+1), kind
		}
		i, kind = endOfDigits(l.data, i+1), fractionToken
	}
	if l.data[i]|0x20 == 'e' {
		if i++; l.data[i] == '+' || l.data[i] == '-' {
			i++
		}
		if !isDigit(l.data[i]) {
			return l.expected("a digit", i), kind
		}
		i, kind = endOfDigits(l.data, i), fractionToken
	}
	if i-start > maxNumberLength {
		return l.fail(fmt.Sprintf("the number at byte %d has more than %d digits", start+1, maxNumberLength), ""), kind
	}
	return i, kind
}

// notDigits marks the bytes of w that are no digit. The first mark is exact.
func notDigits(w uint64) uint64 { return ((w - '0'*ones) | (w + (0x7f-'9')*ones) | w) & highs }

func endOfDigits(data []byte, i int) int {
	for ; ; i += 8 {
		if marks := notDigits(word(data, i)); marks != 0 {
			return i + firstMarked(marks)
		}
	}
}
