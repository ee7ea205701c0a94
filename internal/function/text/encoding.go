package text

import (
	"encoding/base64"
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	expr.Register("hash",
		expr.Func("hex", "x", "The hexadecimal digits of a BIGINT, a text or a binary.", bindHex),
		expr.Func("unhex", "digits", "The bytes that hexadecimal digits stand for, or NULL.",
			expr.Typed(types.Binary, expr.Text1(appendUnhexed), types.String), expr.MayBeNull),
		expr.Func("base64", "bytes", "The bytes in base 64, in lines of 76 characters.", expr.Typed(types.String, encodeBase64, types.Binary)),
		expr.Func("unbase64", "text", "The bytes that base 64 stands for. Other characters are skipped.",
			expr.Typed(types.Binary, expr.Text1(appendUnbase64), types.String)),
		expr.Func("to_binary", "text[, format]", "The bytes of a text in 'hex' (the default), 'base64' or 'utf-8'.", bindToBinary, expr.MayBeNull),
		expr.Func("try_to_binary", "text[, format]", "to_binary, with NULL for a malformed text.", expr.Trying(bindToBinary), expr.MayBeNull),
		expr.Func("encode", "text, charset", "The text in UTF-8, UTF-16, UTF-16BE, UTF-16LE, UTF-32, ISO-8859-1 or US-ASCII.",
			expr.Typed(types.Binary, transcoding(charset.encode), types.String), expr.MayBeNull),
		expr.Func("decode", "bytes, charset[, ...]",
			"The text that the bytes encode. decode(x, a, b, ...[, otherwise]) gives b where x <=> a.", bindDecode),
	)
}

const hexDigits = "0123456789ABCDEF"

var (
	errConversion = expr.NewProblem("CONVERSION_INVALID_INPUT", "the text is not in that format")
	errBase64     = expr.NewProblem("CONVERSION_INVALID_INPUT", "the base 64 ends wrongly")
	errCoding     = expr.NewProblem("MALFORMED_CHARACTER_CODING", "the value is not valid in that charset")
	errCharset    = expr.NewProblem(
		"INVALID_PARAMETER_VALUE.CHARSET",
		"the charset is none of UTF-8, UTF-16, UTF-16BE, UTF-16LE, UTF-32, ISO-8859-1 and US-ASCII",
	)
)

func bindHex(c *expr.Call) *expr.Expr {
	if c.WantAt(0, types.BigInt, types.Binary, types.String).IsBytes() {
		return c.Strict(types.String, expr.Text1(func(dst []byte, s string) ([]byte, error) {
			for i := range len(s) {
				dst = append(dst, hexDigits[s[i]>>4], hexDigits[s[i]&15])
			}
			return dst, nil
		}))
	}
	return c.Strict(types.String, expr.Text1(func(dst []byte, n int64) ([]byte, error) {
		for shift := (bits.Len64(uint64(n)|1) - 1) &^ 3; shift >= 0; shift -= 4 {
			dst = append(dst, hexDigits[n>>shift&15])
		}
		return dst, nil
	}))
}

// hexValue returns the value of a hexadecimal digit, or -1.
func hexValue(c byte) int {
	switch {
	case c-'0' < 10:
		return int(c - '0')
	case c|0x20-'a' < 6:
		return int(c|0x20-'a') + 10
	default:
		return -1
	}
}

func appendUnhexed(dst []byte, s string) ([]byte, error) {
	value := 0
	for i := range len(s) {
		if value = value<<4 | hexValue(s[i]); value < 0 {
			return dst, expr.ErrNull
		}
		if (len(s)-i)%2 == 1 {
			dst, value = append(dst, byte(value)), 0
		}
	}
	return dst, nil
}

func encodeBase64(f *expr.Frame) error {
	const lineBytes = 57
	return expr.FillText(f, func(dst []byte, i int) ([]byte, error) {
		data := f.Args[0].Bytes(i)
		for ; len(data) > lineBytes; data = data[lineBytes:] {
			dst = append(base64.StdEncoding.AppendEncode(dst, data[:lineBytes]), "\r\n"...)
		}
		return base64.StdEncoding.AppendEncode(dst, data), nil
	})
}

// base64Values holds each digit's value plus one.
var base64Values = func() (values [256]byte) {
	for value, c := range []byte("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/") {
		values[c] = byte(value + 1)
	}
	return values
}()

func appendUnbase64(dst []byte, s string) ([]byte, error) {
	digits, padding, padded := strings.Cut(s, "=")
	held, count := uint(0), 0
	for i := range len(digits) {
		if value := base64Values[digits[i]]; value != 0 {
			held = held<<6 | uint(value-1)
			if count = (count + 1) % 4; count != 1 {
				dst = append(dst, byte(held>>((4-count)%4*2)))
			}
		}
	}
	goesOn := strings.ContainsFunc(padding, func(r rune) bool { return r < utf8.RuneSelf && base64Values[r] != 0 })
	wellPadded := count == 3 || count == 2 && strings.HasPrefix(padding, "=")
	return dst, expr.Unless(count != 1 && !goesOn && (!padded || wellPadded), errBase64)
}

// isStrictBase64 reports whether s has only digits, space, and padding that fills its last four places exactly.
func isStrictBase64(s string) bool {
	digits, pads := 0, 0
	for _, c := range []byte(s) {
		switch {
		case c == '=':
			pads++
		case base64Values[c] != 0 && pads == 0:
			digits++
		case c != ' ' && c-'\t' > '\r'-'\t':
			return false
		}
	}
	return pads == 0 || pads <= 2 && (digits+pads)%4 == 0
}

func bindToBinary(c *expr.Call) *expr.Expr {
	format, given := expr.ConstantArg[string](c.Optional(2, expr.TextLiteral("hex")).Want(types.String), 1)
	convert := appendUnhexed
	switch format = strings.ToLower(format); {
	case format == "utf-8" || format == "utf8":
		return c.Cast(c.Args[0], types.Binary)
	case format == "base64":
		convert = func(dst []byte, s string) ([]byte, error) {
			if !isStrictBase64(s) {
				return dst, errBase64
			}
			return appendUnbase64(dst, s)
		}
	case given && format != "hex" && c.Try:
		return expr.Null(types.Binary)
	case given && format != "hex":
		return c.Mismatch("INVALID_ARG_VALUE", "needs the format 'hex', 'base64' or 'utf-8'")
	}
	return c.Strict(types.Binary, expr.Text1(func(dst []byte, s string) ([]byte, error) {
		dst, err := convert(dst, s)
		return dst, expr.Unless(err == nil, errConversion)
	}))
}

func bindDecode(c *expr.Call) *expr.Expr {
	if len(c.Args) == 2 {
		return c.Want(types.Binary, types.String).Strict(types.String, transcoding(charset.decode))
	}
	return c.Sharing(0, func(x *expr.Expr) *expr.Expr {
		branches := slices.Clone(c.Args[1:])
		for i := 0; i+1 < len(branches); i += 2 {
			branches[i] = c.Call("<=>", x, branches[i])
		}
		if len(branches)%2 == 0 {
			branches = append(branches, expr.Null(types.String))
		}
		return c.Call("case", branches...)
	})
}

// charset is an encoding in units of one width.
type charset struct {
	width   int  // 0 for UTF-8
	highest rune // that it can encode
	little  bool
	marked  bool // a byte-order mark may come first
}

var charsets = map[string]charset{
	"UTF-8": {highest: utf8.MaxRune}, "US-ASCII": {width: 1, highest: 0x7f}, "ISO-8859-1": {width: 1, highest: 0xff},
	"UTF-16BE": {width: 2, highest: utf8.MaxRune}, "UTF-16LE": {width: 2, highest: utf8.MaxRune, little: true},
	"UTF-16": {width: 2, highest: utf8.MaxRune, marked: true}, "UTF-32": {width: 4, highest: utf8.MaxRune, marked: true},
}

const byteOrderMark = 0xfeff

func transcoding(convert func(cs charset, dst []byte, s string) ([]byte, error)) expr.Loop {
	return func(f *expr.Frame) error {
		charsetAt := expr.Remembering(f.Args[1], func(name string) (charset, error) {
			cs, known := charsets[strings.ToUpper(name)]
			return cs, expr.Unless(known, errCharset)
		})
		return expr.FillText(f, func(dst []byte, i int) ([]byte, error) {
			cs, err := charsetAt(i)
			if err != nil {
				return dst, err
			}
			return convert(cs, dst, f.Args[0].Text(i))
		})
	}
}

func (cs charset) appendUnit(dst []byte, unit rune) []byte {
	var b [4]byte
	binary.BigEndian.PutUint32(b[:], uint32(unit))
	if cs.little {
		b[2], b[3] = b[3], b[2]
	}
	return append(dst, b[4-cs.width:]...)
}

func (cs charset) encode(dst []byte, s string) ([]byte, error) {
	if cs.width == 0 {
		return wellFormed(dst, s), nil
	}
	if cs.marked && cs.width == 2 && s != "" {
		dst = cs.appendUnit(dst, byteOrderMark)
	}
	for _, r := range s {
		if r > cs.highest {
			return dst, errCoding
		}
		if cs.width == 2 && utf16.RuneLen(r) == 2 {
			var high rune
			high, r = utf16.EncodeRune(r)
			dst = cs.appendUnit(dst, high)
		}
		dst = cs.appendUnit(dst, r)
	}
	return dst, nil
}

func (cs charset) nextUnit(s string) (unit rune, rest string) {
	for i := range cs.width {
		if cs.little {
			i = cs.width - 1 - i
		}
		unit = unit<<8 | rune(s[i])
	}
	return unit, s[cs.width:]
}

func (cs charset) decode(dst []byte, s string) ([]byte, error) {
	if cs.width == 0 {
		return append(dst, s...), expr.Unless(utf8.ValidString(s), errCoding)
	} else if len(s)%cs.width != 0 {
		return dst, errCoding
	}
	if cs.marked && s != "" {
		cs.little = strings.HasPrefix(s, "\xff\xfe")
		if unit, rest := cs.nextUnit(s); unit == byteOrderMark {
			s = rest
		}
	}
	for s != "" {
		var r, low rune
		if r, s = cs.nextUnit(s); cs.width == 2 && utf16.IsSurrogate(r) && s != "" {
			low, s = cs.nextUnit(s)
			if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
				return dst, errCoding
			}
		}
		if r > cs.highest || !utf8.ValidRune(r) {
			return dst, errCoding
		}
		dst = utf8.AppendRune(dst, r)
	}
	return dst, nil
}
