package text

import (
	"regexp"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	expr.Register("string", expr.Func("sentences", "text[, language[, country]]",
		"An array of sentences, each an array of words, by the rules of English in any language.", bindSentences, expr.MayBeNull))
}

var (
	// A full stop ends a sentence only before a space and then anything but a small letter.
	sentenceEnd = regexp.MustCompile(`([!?。！？][!?."')\]]*\s*)|(\.[."')\]]*\s+)[^\s\p{Ll}\pN]`)
	word        = regexp.MustCompile(`(?:\pL[\pL\pM]*(?:[-'"._]\pL[\pL\pM]*)*|\pN+(?:['",.]\pN+)*)+%?`)
)

func bindSentences(c *expr.Call) *expr.Expr {
	c.Args = c.Want(types.String).Args[:1]
	return c.Strict(types.Array(types.Array(types.String)), expr.EachRow(func(f *expr.Frame, i int) error {
		for rest, sentences := f.Args[0].Text(i), f.Out.Children[0]; rest != ""; sentences.EndNested() {
			end := len(rest)
			if m := sentenceEnd.FindStringSubmatchIndex(rest); m != nil {
				end = max(m[3], m[5])
			}
			for _, w := range word.FindAllString(rest[:end], -1) {
				sentences.Children[0].AppendText(w)
			}
			rest = rest[end:]
		}
		f.Out.EndNested()
		return nil
	}))
}
