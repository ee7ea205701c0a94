package format

import (
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// LooksWestern reports whether text that is not UTF-8 is most likely Windows-1252, as Windows and Excel save it.
// Other single-byte scripts have long runs of high bytes, and damaged UTF-8 has some characters left whole.
func LooksWestern(text []byte) bool {
	const longestRun = 3
	run := 0
	for i, c := range text {
		if c < utf8.RuneSelf {
			run = 0
			continue
		}
		r, _ := utf8.DecodeRune(text[i:])
		rare := c >= 0xfe || charmap.Windows1252.DecodeByte(c) == utf8.RuneError
		if run++; run > longestRun || rare || r != utf8.RuneError {
			return false
		}
	}
	return true
}

// AppendWestern appends Windows-1252 text as UTF-8.
func AppendWestern(dst, text []byte) []byte {
	for _, c := range text {
		dst = utf8.AppendRune(dst, charmap.Windows1252.DecodeByte(c))
	}
	return dst
}
