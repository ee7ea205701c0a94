// Package text has the functions of text, bytes and patterns.
package text

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	expr.Register("string",
		expr.Func("lpad", "text, length[, pad]", "The text cut, or padded at its start, to the length.", padder(true)),
		expr.Func("rpad", "text, length[, pad]", "The text cut, or padded at its end, to the length.", padder(false)),
		expr.Func("repeat", "text, n", "The text n times.", expr.Typed(types.String, repeatTexts, types.String, types.Int)),
		expr.Func("space", "n", "n spaces.", func(c *expr.Call) *expr.Expr { return c.Call("repeat", expr.TextLiteral(" "), c.Args[0]) }),
		expr.Func("replace", "text, old[, new]", "The text with each old replaced, or removed.", func(c *expr.Call) *expr.Expr {
			return c.Optional(3, expr.TextLiteral("")).Want(types.String).Strict(types.String, replaceTexts)
		}),
		expr.Func("translate", "text, from, to", "The text with each character of from replaced by that of to, or removed.",
			expr.Typed(types.String, translateTexts, types.String)),
		expr.Func("reverse", "x", "A text or an array backwards.", bindReverse),
		expr.Func("chr char", "n", "The character with the code n % 256, or empty if n is negative.",
			expr.Typed(types.String, expr.Text1(appendCharacter), types.BigInt)),
		expr.Func("concat_ws", "separator[, x, ...]", "The strings, and arrays of them, joined by the separator. NULLs are left out.",
			bindConcatSeparated, expr.NullIfFirst),
		expr.Func("array_join", "array, separator[, null]", "The elements joined. NULLs are left out unless a text is given for them.",
			func(c *expr.Call) *expr.Expr {
				for i := range c.Args[1:] {
					c.WantExactly(i+1, types.String)
				}
				return c.Want(types.Array(types.String), nil).Strict(types.String, joinArrays)
			}),
		expr.Func("elt", "n, text, ...", "Text n, counted from 1.", bindElt, expr.MayBeNull),
		expr.Func("mask", "text[, upper[, lower[, digit[, other]]]]",
			"The text with X for capitals, x for small letters and n for digits. NULL keeps a kind.", bindMask, expr.MayBeNull),
		expr.Func("validate_utf8", "text", "The text, which has to be well-formed UTF-8.", bindValidate, expr.MayBeNull),
		expr.Func("try_validate_utf8", "text", "The text, or NULL if it is not well-formed UTF-8.", expr.Trying(bindValidate), expr.MayBeNull),
		expr.Func("quote", "text", "The text in single quotes, with a backslash before each of its own.", func(c *expr.Call) *expr.Expr {
			mark := expr.TextLiteral("'")
			return c.Call("concat", mark, c.Call("replace", c.Args[0], mark, expr.TextLiteral(`\'`)), mark)
		}, expr.MayBeNull),
		expr.Func("make_valid_utf8", "text", "The text with U+FFFD for bytes that are not UTF-8.", expr.Typed(types.String,
			expr.Text1(func(dst []byte, s string) ([]byte, error) { return wellFormed(dst, s), nil }), types.String), expr.MayBeNull),
	)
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

func padder(atStart bool) expr.Binder {
	return func(c *expr.Call) *expr.Expr {
		if c.Args[0].Type.Kind == types.KindBinary {
			c.Optional(3, expr.Literal(types.Binary, []byte{0}))
		}
		u := wantAllText(c.Optional(3, expr.TextLiteral(" ")), 0, 2)
		return c.Want(nil, types.Int, nil).Strict(c.Args[0].Type, func(f *expr.Frame) error {
			lengths := vec.Values[int32](f.Args[1])
			return expr.FillText(f, func(dst []byte, i int) ([]byte, error) {
				s, pad := f.Args[0].Text(i), f.Args[2].Text(i)
				missing := int(lengths[i]) - u.count(s)
				if missing <= 0 || pad == "" {
					return append(dst, s[:u.skip(s, int(lengths[i]))]...), nil
				}
				times, rest := missing/u.count(pad), pad[:u.skip(pad, missing%u.count(pad))]
				if err := f.RoomForText(dst, int64(times)*int64(len(pad))+int64(len(rest)+len(s))); err != nil {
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

func repeatTexts(f *expr.Frame) error {
	return expr.Text2(func(dst []byte, s string, n int32) ([]byte, error) {
		if err := f.RoomForText(dst, int64(len(s))*int64(n)); err != nil {
			return dst, err
		}
		return appendRepeated(dst, s, int(n)), nil
	})(f)
}

func replaceTexts(f *expr.Frame) error {
	return expr.FillText(f, func(dst []byte, i int) ([]byte, error) {
		s, old, replacement := f.Args[0].Text(i), f.Args[1].Text(i), f.Args[2].Text(i)
		for old != "" {
			before, after, found := strings.Cut(s, old)
			if !found {
				break
			}
			if err := f.RoomForText(dst, int64(len(before)+len(replacement))); err != nil {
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

func translateTexts(f *expr.Frame) error {
	var t translation
	t.set("", "")
	return expr.FillText(f, func(dst []byte, i int) ([]byte, error) {
		if from, to := f.Args[1].Text(i), f.Args[2].Text(i); from != t.from || to != t.to {
			t.set(from, to)
		}
		for _, r := range f.Args[0].Text(i) {
			if replacement := t.of(r); replacement == unchanged {
				dst = utf8.AppendRune(dst, r)
			} else if replacement != 0 {
				dst = utf8.AppendRune(dst, replacement)
			}
		}
		return dst, nil
	})
}

func bindReverse(c *expr.Call) *expr.Expr {
	if t := c.Args[0].Type; t.Kind == types.KindArray {
		return c.Strict(t, expr.Picking(func(_ *expr.Frame, _ int, places []int32) ([]int32, error) {
			slices.Reverse(places)
			return places, nil
		}))
	}
	return c.Want(types.String).Strict(types.String, expr.Text1(func(dst []byte, s string) ([]byte, error) {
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

func bindConcatSeparated(c *expr.Call) *expr.Expr {
	c.WantAt(0, types.String)
	for i := range c.Args[1:] {
		c.WantAt(i+1, types.String, types.Array(types.String))
	}
	return c.Lenient(types.String, func(f *expr.Frame) error {
		f.Out.Nulls.Or(f.Args[0].Nulls)
		return expr.FillText(f, func(dst []byte, i int) (_ []byte, err error) {
			j := joiner{f: f, separator: f.Args[0].Text(i)}
			for _, arg := range f.Args[1:] {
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
	f         *expr.Frame
	separator string
	started   bool
}

func (j *joiner) add(dst []byte, s string) ([]byte, error) {
	if j.started {
		dst = append(dst, j.separator...)
	}
	j.started = true
	return append(dst, s...), j.f.RoomForText(dst, int64(len(s)))
}

func bindElt(c *expr.Call) *expr.Expr {
	c.WantAt(0, types.Int)
	wantAllText(c, expr.EveryNth(1, 1, len(c.Args))...)
	return c.Lenient(c.Args[1].Type, expr.EachRow(func(f *expr.Frame, i int) error {
		n := int(vec.Values[int32](f.Args[0])[i])
		if f.Args[0].IsNull(i) {
			return expr.ErrNull
		} else if n < 1 || n >= len(f.Args) {
			return expr.ErrArrayIndex
		}
		f.Out.AppendRow(f.Args[n], i)
		return nil
	}))
}

func bindMask(c *expr.Call) *expr.Expr {
	c.Optional(5, expr.TextLiteral("X"), expr.TextLiteral("x"), expr.TextLiteral("n"), expr.Null(types.String)).Want(types.String)
	var masks [4]string
	for k := range masks {
		var given bool
		if masks[k], given = expr.ConstantArg[string](c, k+1); given && utf8.RuneCountInString(masks[k]) != 1 {
			return c.Mismatch("INPUT_SIZE_NOT_ONE", "needs one character as argument %d", k+2)
		}
	}
	return c.Lenient(types.String, func(f *expr.Frame) error {
		f.Out.Nulls.Or(f.Args[0].Nulls)
		return expr.FillText(f, func(dst []byte, i int) ([]byte, error) {
			for _, r := range f.Args[0].Text(i) {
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

func joinArrays(f *expr.Frame) error {
	elements := f.Args[0].Children[0]
	return expr.FillText(f, func(dst []byte, i int) (_ []byte, err error) {
		j := joiner{f: f, separator: f.Args[1].Text(i)}
		for k, end := f.Args[0].Bounds(i); k < end && err == nil; k++ {
			if !elements.IsNull(k) {
				dst, err = j.add(dst, elements.Text(k))
			} else if len(f.Args) == 3 {
				dst, err = j.add(dst, f.Args[2].Text(i))
			}
		}
		return dst, err
	})
}

var errNotUTF8 = expr.NewProblem("INVALID_UTF8_STRING", "the bytes are not well-formed UTF-8")

func bindValidate(c *expr.Call) *expr.Expr {
	return c.Want(types.String).Strict(types.String, expr.Text1(func(dst []byte, s string) ([]byte, error) {
		return append(dst, s...), expr.Unless(utf8.ValidString(s), errNotUTF8)
	}))
}
