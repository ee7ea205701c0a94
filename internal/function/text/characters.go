package text

import (
	"math/bits"
	"unicode/utf16"
	"unicode/utf8"
	"unsafe"
)

// asText views bytes as a string, for as long as they do not change.
func asText(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// asciiPrefix returns how many leading bytes of s are ASCII. It reads eight at a time.
func asciiPrefix(s string) int {
	i := 0
	for ; i+8 <= len(s); i += 8 {
		w := s[i : i+8]
		word := uint64(w[0]) | uint64(w[1])<<8 | uint64(w[2])<<16 | uint64(w[3])<<24 |
			uint64(w[4])<<32 | uint64(w[5])<<40 | uint64(w[6])<<48 | uint64(w[7])<<56
		if high := word & 0x8080808080808080; high != 0 {
			return i + bits.TrailingZeros64(high)/8
		}
	}
	for i < len(s) && s[i] < utf8.RuneSelf {
		i++
	}
	return i
}

// characterSize returns the bytes of the first character of s. Like Spark, it trusts the first byte.
func characterSize(s string) int {
	if first := s[0]; first >= 0xc2 && first <= 0xf4 {
		return min(bits.LeadingZeros8(^first), len(s))
	}
	return 1
}

func countCharacters(s string) int {
	n := asciiPrefix(s)
	for at := n; at < len(s); n++ {
		at += characterSize(s[at:])
	}
	return n
}

// skipCharacters returns the offset after the first n characters of s, or its length if it has fewer.
func skipCharacters(s string, n int) int {
	at := asciiPrefix(s[:max(min(n, len(s)), 0)])
	for n -= at; n > 0 && at < len(s); n-- {
		at += characterSize(s[at:])
	}
	return at
}

// countUTF16 returns the length that Java gives s, which a few of Spark's functions go by.
func countUTF16(s string) (n int) {
	for _, r := range s {
		n += utf16.RuneLen(r)
	}
	return n
}

// skipUTF16 returns the offset after n UTF-16 units of s.
func skipUTF16(s string, n int) int {
	for at, r := range s {
		if n <= 0 {
			return at
		}
		n -= utf16.RuneLen(r)
	}
	return len(s)
}

// units says how a function counts: in characters for a STRING, and in bytes for a BINARY.
type units bool

const (
	inCharacters units = false
	inBytes      units = true
)

func (u units) count(s string) int {
	if u == inBytes {
		return len(s)
	}
	return countCharacters(s)
}

func (u units) skip(s string, n int) int {
	if u == inBytes {
		return max(min(n, len(s)), 0)
	}
	return skipCharacters(s, n)
}

// substring counts start from 1, or from the end if it is negative.
func (u units) substring(s string, start, length int) string {
	if start < 0 {
		start += u.count(s)
	} else if start > 0 {
		start--
	}
	s = s[u.skip(s, start):]
	return s[:u.skip(s, length+min(start, 0))]
}

// wellFormed appends s with U+FFFD for each longest prefix of a character that is cut short, as Java decodes UTF-8.
func wellFormed(dst []byte, s string) []byte {
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if r == utf8.RuneError && size == 1 {
			for size < len(s) && !utf8.FullRuneInString(s[:size+1]) {
				size++
			}
		}
		dst, s = utf8.AppendRune(dst, r), s[size:]
	}
	return dst
}
