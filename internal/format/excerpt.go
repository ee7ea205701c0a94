package format

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Excerpt returns about limit bytes from the start of some input, as one line that is safe to show in a terminal.
func Excerpt(input []byte, limit int) string {
	var text strings.Builder
	for len(input) > 0 && text.Len() < limit {
		r, size := utf8.DecodeRune(input)
		switch {
		case r == utf8.RuneError && size == 1, r < utf8.RuneSelf && !unicode.IsPrint(r):
			fmt.Fprintf(&text, `\x%02x`, input[0])
		case !unicode.IsPrint(r):
			fmt.Fprintf(&text, `\u%04x`, r)
		default:
			text.WriteRune(r)
		}
		input = input[size:]
	}
	if len(input) > 0 {
		text.WriteString("…")
	}
	return text.String()
}
