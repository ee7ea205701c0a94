package expr

import (
	"math"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/types"
	"github.com/mbatch-engine/mbatch/internal/vec"
)

func init() {
	register("string", []function{
		{"length len char_length character_length", "text", "The number of characters, or of bytes in a binary.", bindLength},
		{"octet_length", "text", "The number of bytes.", byteLength(1)},
		{"bit_length", "text", "The number of bits.", byteLength(8)},
		{"substring substr", "text, start[, length]", "The characters from start, counted from 1, or from the end if negative.",
			bindSubstring},
		{"left", "text, n", "The first n characters.", func(c *call) *Expr {
			c.wantText(0)
			return c.call("substring", c.args[0], intLiteral(1), c.want(nil, types.Int).args[1])
		}},
		{"right", "text, n", "The last n characters.", typed(types.String, text2(appendRight), types.String, types.Int)},
		{"overlay", "text, replacement, start[, length]", "The text with the characters from start replaced.", bindOverlay},
		{"trim", "[characters, ]text", "The text without spaces, or the given characters, at both ends.", trimmer(strings.Trim)},
		{"ltrim", "[characters, ]text", "The text without them at its start.", trimmer(strings.TrimLeft)},
		{"rtrim", "[characters, ]text", "The text without them at its end.", trimmer(strings.TrimRight)},
		{"btrim", "text[, characters]", "trim with the text first.", func(c *call) *Expr {
			c.optional(2, textLiteral(" ")).want(types.String)
			return c.call("trim", c.args[1], c.args[0])
		}},
		{"split_part", "text, delimiter, n", "Part n, counted from 1, or from the end if negative; empty if there is none.",
			typed(types.String, cutAtDelimiter(splitPart), types.String, types.String, types.Int)},
		{"substring_index", "text, delimiter, n", "The text before delimiter n, or after it from the end if n is negative.",
			typed(types.String, cutAtDelimiter(substringIndex), types.String, types.String, types.Int)},
	})
}

var errIndexZero = &problem{"INVALID_INDEX_OF_ZERO", "the index is 0, but the first is 1 and the last is -1"}

// wantText lets argument i be a STRING or a BINARY, and returns how to count in it.
func (c *call) wantText(i int) units { return c.wantAt(i, types.String, types.Binary) == types.Binary }

// wantAllText makes the arguments at the given places STRINGs, unless all of them are BINARY.
func (c *call) wantAllText(places ...int) units {
	u := inBytes
	for _, i := range places {
		u = u && c.args[i].Type.Kind == types.KindBinary
	}
	for _, i := range places {
		if u == inCharacters {
			c.wantAt(i, types.String)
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

func bindLength(c *call) *Expr {
	given := c.wantText(0)
	return cheap(c.strict(types.Int, func(f *frame) error {
		out, texts, u := vec.Extend[int32](f.out, f.n), f.args[0], given.within(f.args[0])
		for i := range out {
			out[i] = int32(u.count(texts.Text(i)))
		}
		return nil
	}))
}

func byteLength(factor int32) binder {
	return func(c *call) *Expr {
		c.wantText(0)
		return c.strict(types.Int, try1(func(s string) (int32, error) { return factor * int32(len(s)), nil }))
	}
}

func bindSubstring(c *call) *Expr {
	given := c.wantText(0)
	c.optional(3, intLiteral(math.MaxInt32)).want(nil, types.Int)
	return c.strict(c.args[0].Type, func(f *frame) error {
		texts, starts, lengths := f.args[0], vec.Values[int32](f.args[1]), vec.Values[int32](f.args[2])
		u := given.within(texts)
		for i := range f.n {
			f.out.AppendText(u.substring(texts.Text(i), int(starts[i]), int(lengths[i])))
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

func bindOverlay(c *call) *Expr {
	u := c.wantText(0)
	if c.wantText(1) != u {
		return c.mismatch("DATA_DIFF_TYPES", "mixes a STRING and a BINARY")
	}
	c.optional(4, intLiteral(-1)).want(nil, nil, types.Int)
	return c.strict(c.args[0].Type, func(f *frame) error {
		starts, lengths := vec.Values[int32](f.args[2]), vec.Values[int32](f.args[3])
		return fillText(f, func(dst []byte, i int) ([]byte, error) {
			s, replacement, length := f.args[0].Text(i), f.args[1].Text(i), lengths[i]
			if length < 0 {
				length = int32(u.count(replacement))
			}
			dst = append(append(dst, u.substring(s, 1, int(starts[i]-1))...), replacement...)
			return append(dst, u.substring(s, int(starts[i]+length), math.MaxInt32)...), nil
		})
	})
}

func trimmer(trim func(s, characters string) string) binder {
	return func(c *call) *Expr {
		if len(c.args) == 1 {
			return c.want(types.String).strict(types.String, text1(func(dst []byte, s string) ([]byte, error) {
				return append(dst, trim(s, " ")...), nil
			}))
		}
		return c.want(types.String).strict(types.String, text2(func(dst []byte, characters, s string) ([]byte, error) {
			return append(dst, trim(s, characters)...), nil
		}))
	}
}

func cutAtDelimiter(cut func(s, delimiter string, n int) (string, error)) loop {
	return func(f *frame) error {
		texts, delimiters, counts := f.args[0], f.args[1], vec.Values[int32](f.args[2])
		return fillText(f, func(dst []byte, i int) ([]byte, error) {
			part, err := cut(texts.Text(i), delimiters.Text(i), int(counts[i]))
			return append(dst, part...), err
		})
	}
}

func splitPart(s, delimiter string, n int) (string, error) {
	switch {
	case n == 0:
		return "", errIndexZero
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
