package expr

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/mbatch-engine/mbatch/internal/types"
	"github.com/mbatch-engine/mbatch/internal/vec"
)

func init() {
	register("string", []function{
		{"lpad", "text, length[, pad]", "The text cut, or padded at its start, to the length.", padder(true)},
		{"rpad", "text, length[, pad]", "The text cut, or padded at its end, to the length.", padder(false)},
		{"repeat", "text, n", "The text n times.", typed(types.String, repeatTexts, types.String, types.Int)},
		{"space", "n", "n spaces.", func(c *call) *Expr { return c.call("repeat", textLiteral(" "), c.args[0]) }},
		{"replace", "text, old[, new]", "The text with each old replaced, or removed.", func(c *call) *Expr {
			return c.optional(3, textLiteral("")).want(types.String).strict(types.String, replaceTexts)
		}},
		{"translate", "text, from, to", "The text with each character of from replaced by that of to, or removed.",
			typed(types.String, translateTexts, types.String)},
		{"reverse", "x", "A text or an array backwards.", bindReverse},
		{"chr char", "n", "The character with the code n % 256, or empty if n is negative.",
			typed(types.String, text1(appendCharacter), types.BigInt)},
		{"concat_ws", "separator[, x, ...]", "The strings, and arrays of them, joined by the separator. NULLs are left out.",
			bindConcatSeparated},
		{"elt", "n, text, ...", "Text n, counted from 1.", bindElt},
		{"mask", "text[, upper[, lower[, digit[, other]]]]",
			"The text with X for capitals, x for small letters and n for digits. NULL keeps a kind.", bindMask},
		{"make_valid_utf8", "text", "The text with U+FFFD for bytes that are not UTF-8.", typed(types.String,
			text1(func(dst []byte, s string) ([]byte, error) { return wellFormed(dst, s), nil }), types.String)},
	})
}

// appendRepeated appends s n times, by copies that double.
func appendRepeated(dst []byte, s string, n int) []byte {
	if n <= 0 {
		return dst
	}
	start, size := len(dst), n*len(s)
	dst = append(slices.Grow(dst, size), s...)
	for done := len(s); done < size; done *= 2 {
		dst = append(dst, dst[start:start+min(done, size-done)]...)
	}
	return dst
}

func padder(atStart bool) binder {
	return func(c *call) *Expr {
		if c.args[0].Type.Kind == types.KindBinary {
			c.optional(3, Literal(types.Binary, []byte{0}))
		}
		u := c.optional(3, textLiteral(" ")).wantAllText(0, 2)
		return c.want(nil, types.Int, nil).strict(c.args[0].Type, func(f *frame) error {
			lengths := vec.Values[int32](f.args[1])
			return fillText(f, func(dst []byte, i int) ([]byte, error) {
				s, pad := f.args[0].Text(i), f.args[2].Text(i)
				missing := int(lengths[i]) - u.count(s)
				if missing <= 0 || pad == "" {
					return append(dst, s[:u.skip(s, int(lengths[i]))]...), nil
				}
				times, rest := missing/u.count(pad), pad[:u.skip(pad, missing%u.count(pad))]
				if err := f.roomForText(dst, int64(times)*int64(len(pad))+int64(len(rest)+len(s))); err != nil {
					return dst, err
				}
				if atStart {
					return append(append(appendRepeated(dst, pad, times), rest...), s...), nil
				}
				return append(appendRepeated(append(dst, s...), pad, times), rest...), nil
			})
		})
	}
}

func repeatTexts(f *frame) error {
	return text2(func(dst []byte, s string, n int32) ([]byte, error) {
		if err := f.roomForText(dst, int64(len(s))*int64(n)); err != nil {
			return dst, err
		}
		return appendRepeated(dst, s, int(n)), nil
	})(f)
}

func replaceTexts(f *frame) error {
	return fillText(f, func(dst []byte, i int) ([]byte, error) {
		s, old, replacement := f.args[0].Text(i), f.args[1].Text(i), f.args[2].Text(i)
		for old != "" {
			before, after, found := strings.Cut(s, old)
			if !found {
				break
			}
			if err := f.roomForText(dst, int64(len(before)+len(replacement))); err != nil {
				return dst, err
			}
			dst, s = append(append(dst, before...), replacement...), after
		}
		return append(dst, s...), nil
	})
}

// translation maps characters to others, or to 0 for those that go.
type translation struct {
	from, to string
	ascii    [utf8.RuneSelf]rune
	others   map[rune]rune
}

func (t *translation) set(from, to string) {
	t.from, t.to, t.others = from, to, nil
	for r := range t.ascii {
		t.ascii[r] = unchanged
	}
	for _, r := range from {
		replacement, size := utf8.DecodeRuneInString(to)
		if to = to[size:]; size == 0 {
			replacement = 0
		}
		switch {
		case t.of(r) != unchanged: // the first mention of a character counts
		case r < utf8.RuneSelf:
			t.ascii[r] = replacement
		case t.others == nil:
			t.others = map[rune]rune{r: replacement}
		default:
			t.others[r] = replacement
		}
	}
}

const unchanged rune = -1

func (t *translation) of(r rune) rune {
	if r < utf8.RuneSelf {
		return t.ascii[r]
	} else if replacement, ok := t.others[r]; ok {
		return replacement
	}
	return unchanged
}

func translateTexts(f *frame) error {
	var t translation
	t.set("", "")
	return fillText(f, func(dst []byte, i int) ([]byte, error) {
		if from, to := f.args[1].Text(i), f.args[2].Text(i); from != t.from || to != t.to {
			t.set(from, to)
		}
		for _, r := range f.args[0].Text(i) {
			if replacement := t.of(r); replacement == unchanged {
				dst = utf8.AppendRune(dst, r)
			} else if replacement != 0 {
				dst = utf8.AppendRune(dst, replacement)
			}
		}
		return dst, nil
	})
}

func bindReverse(c *call) *Expr {
	if t := c.args[0].Type; t.Kind == types.KindArray {
		return c.strict(t, picking(func(_ *frame, _ int, places []int32) ([]int32, error) {
			slices.Reverse(places)
			return places, nil
		}))
	}
	return c.want(types.String).strict(types.String, text1(func(dst []byte, s string) ([]byte, error) {
		dst = append(dst, s...)
		for end := len(dst); s != ""; {
			size := characterSize(s)
			end -= copy(dst[end-size:], s[:size])
			s = s[size:]
		}
		return dst, nil
	}))
}

func appendCharacter(dst []byte, n int64) ([]byte, error) {
	if n < 0 {
		return dst, nil
	}
	return utf8.AppendRune(dst, rune(n&0xff)), nil
}

func bindConcatSeparated(c *call) *Expr {
	c.wantAt(0, types.String)
	for i := range c.args[1:] {
		c.wantAt(i+1, types.String, types.Array(types.String))
	}
	return c.lenient(types.String, func(f *frame) error {
		f.out.Nulls.Or(f.args[0].Nulls)
		return fillText(f, func(dst []byte, i int) (_ []byte, err error) {
			j := joiner{f: f, separator: f.args[0].Text(i)}
			for _, arg := range f.args[1:] {
				from, to := i, i+1
				if arg.Type.Kind == types.KindArray && !arg.IsNull(i) {
					from, to = arg.Bounds(i)
					arg = arg.Children[0]
				}
				for k := from; k < to && err == nil; k++ {
					if !arg.IsNull(k) {
						dst, err = j.add(dst, arg.Text(k))
					}
				}
			}
			return dst, err
		})
	})
}

// joiner writes one row's texts with a separator between them.
type joiner struct {
	f         *frame
	separator string
	started   bool
}

func (j *joiner) add(dst []byte, s string) ([]byte, error) {
	if j.started {
		dst = append(dst, j.separator...)
	}
	j.started = true
	return append(dst, s...), j.f.roomForText(dst, int64(len(s)))
}

func bindElt(c *call) *Expr {
	c.wantAt(0, types.Int)
	c.wantAllText(everyNth(1, 1, len(c.args))...)
	return c.lenient(c.args[1].Type, eachRow(func(f *frame, i int) error {
		n := int(vec.Values[int32](f.args[0])[i])
		if f.args[0].IsNull(i) {
			return errNull
		} else if n < 1 || n >= len(f.args) {
			return errArrayIndex
		}
		f.out.AppendRow(f.args[n], i)
		return nil
	}))
}

func bindMask(c *call) *Expr {
	c.optional(5, textLiteral("X"), textLiteral("x"), textLiteral("n"), null(types.String)).want(types.String)
	var masks [4]string
	for k := range masks {
		var given bool
		if masks[k], given = constant[string](c, k+1); given && utf8.RuneCountInString(masks[k]) != 1 {
			return c.mismatch("INPUT_SIZE_NOT_ONE", "needs one character as argument %d", k+2)
		}
	}
	return c.lenient(types.String, func(f *frame) error {
		f.out.Nulls.Or(f.args[0].Nulls)
		return fillText(f, func(dst []byte, i int) ([]byte, error) {
			for _, r := range f.args[0].Text(i) {
				// Spark masks UTF-16 units, so a character that takes two is two others.
				kinds := []bool{unicode.IsUpper(r), unicode.IsLower(r), unicode.IsDigit(r), true}
				mask := masks[3]
				if utf16.RuneLen(r) == 1 {
					mask = masks[slices.Index(kinds, true)]
				}
				if dst = appendRepeated(dst, mask, utf16.RuneLen(r)); mask == "" {
					dst = utf8.AppendRune(dst, r)
				}
			}
			return dst, nil
		})
	})
}
