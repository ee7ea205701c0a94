package text

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
	"golang.org/x/text/transform"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	expr.Register("string",
		expr.Func("lower lcase", "text", "The text in lower case.", expr.Typed(types.String, changeCase('A', cases.Lower), types.String)),
		expr.Func("upper ucase", "text", "The text in upper case.", expr.Typed(types.String, changeCase('a', cases.Upper), types.String)),
		expr.Func("initcap", "text", "The text in lower case, with a capital at its start and after each space.",
			expr.Typed(types.String, capitalize, types.String)),
	)
}

// changeCase flips the 26 ASCII letters from first on, and gives other text to Unicode's full case mapping.
func changeCase(first byte, mapping func(language.Tag, ...cases.Option) cases.Caser) expr.Loop {
	return func(f *expr.Frame) error {
		texts, out := f.Args[0], f.Out
		if start := texts.Offsets[0]; flipLetters(&out.Data, texts.Data[start:texts.Offsets[f.Len]], first) {
			for _, end := range texts.Offsets[1 : f.Len+1] {
				out.Offsets = append(out.Offsets, end-start)
			}
			out.Len = f.Len
			return nil
		}
		var caser transform.Transformer = mapping(language.Und)
		return expr.FillText(f, func(dst []byte, i int) (_ []byte, err error) {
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

func capitalize(f *expr.Frame) error {
	lower, title := cases.Lower(language.Und), cases.Title(language.Und)
	return expr.FillText(f, func(dst []byte, i int) ([]byte, error) {
		for word := range bytes.SplitAfterSeq(f.Args[0].Bytes(i), []byte{' '}) {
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
