package json

import (
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/mbatch-engine/mbatch/internal/format"
)

// stops marks, in their high bit, the bytes of w that are a quote, a backslash or a control character.
// It also marks some that are not ASCII. The first mark among ASCII bytes is exact.
func stops(w, quotes uint64) uint64 {
	return ((w ^ quotes) - ones) | ((w ^ '\\'*ones) - ones) | (w - ' '*ones)
}

// textRun returns the place of the next quote, backslash or control character.
func textRun(data []byte, i int, quote byte) int {
	for quotes := uint64(quote) * ones; ; i += 8 {
		w := word(data, i)
		if marks := stops(w, quotes) &^ w & highs; marks != 0 {
			return i + firstMarked(marks)
		}
	}
}

func (l *lexer) skipString(i int) int {
	quote := l.data[i]
	if i++; quote == '"' {
		i = l.plainRun(i)
	}
	for ; i != failed; _, i = l.special(i) {
		if i = textRun(l.data, i, quote); l.data[i] == quote {
			return i + 1
		}
	}
	return failed
}

// unquote appends the text of the string at i to dst.
func (l *lexer) unquote(dst []byte, i int) ([]byte, int) {
	quote := l.data[i]
	for i++; ; {
		end := textRun(l.data, i, quote)
		if !utf8.Valid(l.data[i:end]) {
			l.syntax = format.NotUTF8()
			return dst, failed
		}
		dst = append(dst, l.data[i:end]...)
		if l.data[end] == quote {
			return dst, end + 1
		}
		var r rune
		if r, i = l.special(end); i == failed {
			return dst, failed
		}
		dst = utf8.AppendRune(dst, r)
	}
}

var escapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// special reads the escape or control character at i.
func (l *lexer) special(i int) (rune, int) {
	if i+1 >= l.size {
		return 0, l.expected("a closing quote", l.size)
	}
	if c := l.data[i]; c != '\\' {
		if l.controlChars {
			return rune(c), i + 1
		}
		return 0, l.fail(fmt.Sprintf("it is not JSON: a string has the control character %#02x at byte %d", c, i+1),
			"To read such strings, set 'allowUnquotedControlChars' = 'true'.")
	}
	switch c := l.data[i+1]; {
	case escapes[c] != 0:
		return rune(escapes[c]), i + 2
	case c == 'u':
		return l.unicodeEscape(i)
	case l.anyEscape || l.isQuote(c):
		r, size := utf8.DecodeRune(l.data[i+1:])
		return r, i + 1 + size
	}
	return 0, l.fail(fmt.Sprintf("it is not JSON: a string has an unknown escape at byte %d", i+1),
		"To read such strings, set 'allowBackslashEscapingAnyCharacter' = 'true'.")
}

func (l *lexer) unicodeEscape(i int) (rune, int) {
	r, ok := l.codeUnit(i)
	if !ok {
		return 0, l.expected("four hex digits", i+2)
	}
	if !utf16.IsSurrogate(r) {
		return r, i + 6
	}
	if low, ok := l.codeUnit(i + 6); ok {
		if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
			return pair, i + 12
		}
	}
	return '?', i + 6 // as Java encodes half a pair
}

func (l *lexer) codeUnit(i int) (rune, bool) {
	if l.data[i] != '\\' || l.data[i+1] != 'u' {
		return 0, false
	}
	unit := codeOf(word(l.data, i+2))
	return unit, unit >= 0
}

// codeOf returns the number that the first four bytes of w spell in hexadecimal, or else a negative one.
func codeOf(w uint64) rune {
	return hexValues[byte(w)]<<12 | hexValues[byte(w>>8)]<<8 | hexValues[byte(w>>16)]<<4 | hexValues[byte(w>>24)]
}

var hexValues = func() (values [256]rune) {
	for c := range values {
		values[c] = rune(strings.IndexByte(hexDigits+"abcdef", byte(c)))
		if values[c] >= 16 {
			values[c] -= 6
		}
	}
	return values
}()

const hexDigits = "0123456789ABCDEF"

var shortEscapes = [256]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}

// AppendQuoted appends text as a JSON string. Bytes that are not UTF-8 become U+FFFD.
// With pairs, a character past U+FFFF is written as two escapes, as Spark's functions do when they copy JSON.
func AppendQuoted(dst, text []byte, pairs bool) []byte {
	dst = append(dst, '"')
	done := 0
	for i := 0; i < len(text); {
		if i+8 <= len(text) {
			if w := word(text, i); (stops(w, '"'*ones)|w)&highs == 0 {
				i += 8
				continue
			}
		}
		c := text[i]
		if c >= ' ' && c < utf8.RuneSelf && shortEscapes[c] == 0 {
			i++
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		if size == 1 || size == 4 && pairs {
			dst = appendEscaped(append(dst, text[done:i]...), r)
			done = i + size
		}
		i += size
	}
	return append(append(dst, text[done:]...), '"')
}

func appendEscaped(dst []byte, r rune) []byte {
	switch {
	case r == utf8.RuneError:
		return utf8.AppendRune(dst, r)
	case r > 0xffff:
		high, low := utf16.EncodeRune(r)
		return appendEscaped(appendEscaped(dst, high), low)
	case r < utf8.RuneSelf && shortEscapes[r] != 0:
		return append(dst, '\\', shortEscapes[r])
	}
	return append(dst, '\\', 'u', hexDigits[r>>12], hexDigits[r>>8&15], hexDigits[r>>4&15], hexDigits[r&15])
}
