package text

import (
	"math"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	expr.Register("string",
		expr.Func("length len char_length character_length", "text", "The number of characters, or of bytes in a binary.", bindLength),
		expr.Func("octet_length", "text", "The number of bytes.", byteLength(1)),
		expr.Func("bit_length", "text", "The number of bits.", byteLength(8)),
		expr.Func("substring substr", "text, start[, length]", "The characters from start, counted from 1, or from the end if negative.",
			bindSubstring),
		expr.Func("left", "text, n", "The first n characters.", func(c *expr.Call) *expr.Expr {
			wantText(c, 0)
			return c.Call("substring", c.Args[0], expr.IntLiteral(1), c.Want(nil, types.Int).Args[1])
		}),
		expr.Func("right", "text, n", "The last n characters.", expr.Typed(types.String, expr.Text2(appendRight), types.String, types.Int), expr.MayBeNull),
		expr.Func("overlay", "text, replacement, start[, length]", "The text with the characters from start replaced.", bindOverlay),
		expr.Func("trim", "[characters, ]text", "The text without spaces, or the given characters, at both ends.", trimmer(strings.Trim)),
		expr.Func("ltrim", "[characters, ]text", "The text without them at its start.", trimmer(strings.TrimLeft)),
		expr.Func("rtrim", "[characters, ]text", "The text without them at its end.", trimmer(strings.TrimRight)),
		expr.Func("btrim", "text[, characters]", "trim with the text first.", func(c *expr.Call) *expr.Expr {
			c.Optional(2, expr.TextLiteral(" ")).Want(types.String)
			return c.Call("trim", c.Args[1], c.Args[0])
		}),
		expr.Func("split_part", "text, delimiter, n", "Part n, counted from 1, or from the end if negative; empty if there is none.",
			expr.Typed(types.String, cutAtDelimiter(splitPart), types.String, types.String, types.Int), expr.MayBeNull),
		expr.Func("substring_index", "text, delimiter, n", "The text before delimiter n, or after it from the end if n is negative.",
			expr.Typed(types.String, cutAtDelimiter(substringIndex), types.String, types.String, types.Int)),
	)
}

// wantText lets argument i be a STRING or a BINARY, and returns how to count in it.
func wantText(c *expr.Call, i int) units {
	return c.WantAt(i, types.String, types.Binary) == types.Binary
}

// wantAllText makes the arguments at the given places STRINGs, unless all of them are BINARY.
func wantAllText(c *expr.Call, places ...int) units {
	u := inBytes
	for _, i := range places {
		u = u && c.Args[i].Type.Kind == types.KindBinary
	}
	for _, i := range places {
		if u == inCharacters {
			c.WantAt(i, types.String)
		}
	}
	return u
}

// allASCII reports whether every row of a string vector is ASCII, so that characters are bytes.
func allASCII(v *vec.Vector) bool {
	data := v.Data[v.Offsets[0]:v.Offsets[v.Len]]
	return asciiPrefix(asText(data)) == len(data)
}

// within returns the quickest way to count in the rows of v.
func (u units) within(v *vec.Vector) units { return u || units(allASCII(v)) }

func bindLength(c *expr.Call) *expr.Expr {
	given := wantText(c, 0)
	return expr.Cheap(c.Strict(types.Int, func(f *expr.Frame) error {
		out, texts, u := vec.Extend[int32](f.Out, f.Len), f.Args[0], given.within(f.Args[0])
		for i := range out {
			out[i] = int32(u.count(texts.Text(i)))
		}
		return nil
	}))
}

func byteLength(factor int32) expr.Binder {
	return func(c *expr.Call) *expr.Expr {
		wantText(c, 0)
		return c.Strict(types.Int, expr.Try1(func(s string) (int32, error) { return factor * int32(len(s)), nil }))
	}
}

func bindSubstring(c *expr.Call) *expr.Expr {
	given := wantText(c, 0)
	c.Optional(3, expr.IntLiteral(math.MaxInt32)).Want(nil, types.Int)
	return c.Strict(c.Args[0].Type, func(f *expr.Frame) error {
		texts, starts, lengths := f.Args[0], vec.Values[int32](f.Args[1]), vec.Values[int32](f.Args[2])
		u := given.within(texts)
		for i := range f.Len {
			f.Out.AppendText(u.substring(texts.Text(i), int(starts[i]), int(lengths[i])))
		}
		return nil
	})
}

func appendRight(dst []byte, s string, n int32) ([]byte, error) {
	if n <= 0 {
		return dst, nil
	}
	return append(dst, s[skipCharacters(s, countCharacters(s)-int(n)):]...), nil
}

func bindOverlay(c *expr.Call) *expr.Expr {
	u := wantText(c, 0)
	if wantText(c, 1) != u {
		return c.Mismatch("DATA_DIFF_TYPES", "mixes a STRING and a BINARY")
	}
	c.Optional(4, expr.IntLiteral(-1)).Want(nil, nil, types.Int)
	return c.Strict(c.Args[0].Type, func(f *expr.Frame) error {
		starts, lengths := vec.Values[int32](f.Args[2]), vec.Values[int32](f.Args[3])
		return expr.FillText(f, func(dst []byte, i int) ([]byte, error) {
			s, replacement, length := f.Args[0].Text(i), f.Args[1].Text(i), lengths[i]
			if length < 0 {
				length = int32(u.count(replacement))
			}
			dst = append(append(dst, u.substring(s, 1, int(starts[i]-1))...), replacement...)
			return append(dst, u.substring(s, int(starts[i]+length), math.MaxInt32)...), nil
		})
	})
}

func trimmer(trim func(s, characters string) string) expr.Binder {
	return func(c *expr.Call) *expr.Expr {
		if len(c.Args) == 1 {
			return c.Want(types.String).Strict(types.String, expr.Text1(func(dst []byte, s string) ([]byte, error) {
				return append(dst, trim(s, " ")...), nil
			}))
		}
		return c.Want(types.String).Strict(types.String, expr.Text2(func(dst []byte, characters, s string) ([]byte, error) {
			return append(dst, trim(s, characters)...), nil
		}))
	}
}

func cutAtDelimiter(cut func(s, delimiter string, n int) (string, error)) expr.Loop {
	return func(f *expr.Frame) error {
		texts, delimiters, counts := f.Args[0], f.Args[1], vec.Values[int32](f.Args[2])
		return expr.FillText(f, func(dst []byte, i int) ([]byte, error) {
			part, err := cut(texts.Text(i), delimiters.Text(i), int(counts[i]))
			return append(dst, part...), err
		})
	}
}

func splitPart(s, delimiter string, n int) (string, error) {
	switch {
	case n == 0:
		return "", expr.ErrIndexZero
	case delimiter == "" && (n == 1 || n == -1):
		return s, nil
	case delimiter == "":
		return "", nil
	case n < 0: // parts are found from the start, which matters where delimiters overlap
		n += strings.Count(s, delimiter) + 2
	}
	for found := true; found && n > 0; n-- {
		var part string
		if part, s, found = strings.Cut(s, delimiter); n == 1 {
			return part, nil
		}
	}
	return "", nil
}

// substringIndex counts delimiters that overlap, as Spark does.
func substringIndex(s, delimiter string, n int) (string, error) {
	if delimiter == "" || n == 0 {
		return "", nil
	}
	if n > 0 {
		at := -1
		for ; n > 0; n-- {
			next := strings.Index(s[at+1:], delimiter)
			if next < 0 {
				return s, nil
			}
			at += next + 1
		}
		return s[:at], nil
	}
	end := len(s) + 1
	for ; n < 0; n++ {
		at := strings.LastIndex(s[:end-1], delimiter)
		if at < 0 {
			return s, nil
		}
		end = at + len(delimiter)
	}
	return s[end:], nil
}
