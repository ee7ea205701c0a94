package expr

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
	"golang.org/x/text/transform"

	"github.com/mbatch-engine/mbatch/internal/types"
)

func init() {
	register("string", []function{
		{"lower lcase", "text", "The text in lower case.", typed(types.String, changeCase('A', cases.Lower), types.String)},
		{"upper ucase", "text", "The text in upper case.", typed(types.String, changeCase('a', cases.Upper), types.String)},
		{"initcap", "text", "The text in lower case, with a capital at its start and after each space.",
			typed(types.String, capitalize, types.String)},
	})
}

// changeCase flips the 26 ASCII letters from first on, and gives other text to Unicode's full case mapping.
func changeCase(first byte, mapping func(language.Tag, ...cases.Option) cases.Caser) loop {
	return func(f *frame) error {
		texts, out := f.args[0], f.out
		if start := texts.Offsets[0]; flipLetters(&out.Data, texts.Data[start:texts.Offsets[f.n]], first) {
			for _, end := range texts.Offsets[1 : f.n+1] {
				out.Offsets = append(out.Offsets, end-start)
			}
			out.Len = f.n
			return nil
		}
		var caser transform.Transformer = mapping(language.Und)
		return fillText(f, func(dst []byte, i int) (_ []byte, err error) {
			if !flipLetters(&dst, texts.Bytes(i), first) {
				dst, _, err = transform.Append(caser, dst, texts.Bytes(i))
			}
			return dst, err
		})
	}
}

// flipLetters appends the changed text to dst if it is all ASCII, and reports whether it is.
func flipLetters(dst *[]byte, text []byte, first byte) bool {
	*dst = slices.Grow(*dst, len(text))
	out := (*dst)[len(*dst):][:len(text)]
	for i, c := range text {
		if c >= utf8.RuneSelf {
			return false
		}
		out[i] = c ^ byte((uint32(c-first)-26)>>26)&0x20
	}
	*dst = (*dst)[:len(*dst)+len(text)]
	return true
}

func capitalize(f *frame) error {
	lower, title := cases.Lower(language.Und), cases.Title(language.Und)
	return fillText(f, func(dst []byte, i int) ([]byte, error) {
		for word := range bytes.SplitAfterSeq(f.args[0].Bytes(i), []byte{' '}) {
			if start := len(dst); !flipLetters(&dst, word, 'A') {
				// The whole word is lowered, because a sigma's form depends on the letter before it.
				first := word[:characterSize(asText(word))]
				dst = append(append(dst, title.Bytes(first)...), lower.Bytes(word)[len(lower.Bytes(first)):]...)
			} else if len(word) > 0 && dst[start]-'a' < 26 {
				dst[start] -= 'a' - 'A'
			}
		}
		return dst, nil
	})
}
