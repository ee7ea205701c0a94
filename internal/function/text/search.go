package text

import (
	"math"
	"strings"
	"unicode/utf8"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	expr.Register("string",
		expr.Func("contains", "text, part", "Whether the part is in the text.", textTest(strings.Contains)),
		expr.Func("startswith", "text, part", "Whether the text starts with the part.", textTest(strings.HasPrefix)),
		expr.Func("endswith", "text, part", "Whether the text ends with the part.", textTest(strings.HasSuffix)),
		expr.Func("instr", "text, part", "Where the part first is, counted from 1, or 0.", expr.Typed(types.Int,
			expr.Try2(func(s, part string) (int32, error) { return locate(part, s, 1) }), types.String)),
		expr.Func("locate position", "part, text[, start]", "Where the part first is from start on, counted from 1, or 0.", bindLocate, expr.NullButLast),
		expr.Func("find_in_set", "item, list", "The place of the item in a list with commas, counted from 1, or 0.",
			expr.Typed(types.Int, expr.Try2(findInSet), types.String)),
		expr.Func("ascii", "text", "The code point of the first character, or 0.", expr.Typed(types.Int, expr.Try1(firstCodePoint), types.String)),
		expr.Func("levenshtein", "a, b[, most]", "The edit distance, or -1 if it is more than most.", bindLevenshtein),
		expr.Func("soundex", "text", "The Soundex code of an English name.", expr.Typed(types.String, expr.Text1(appendSoundex), types.String)),
		expr.Func("is_valid_utf8", "text", "Whether the bytes are well-formed UTF-8.", expr.Typed(types.Boolean,
			expr.Try1(func(s string) (bool, error) { return utf8.ValidString(s), nil }), types.String), expr.MayBeNull),
		expr.Func("luhn_check", "digits", "Whether the last digit is the Luhn check digit.",
			expr.Typed(types.Boolean, expr.Try1(passesLuhn), types.String), expr.MayBeNull),
	)
}

func textTest(test func(s, part string) bool) expr.Binder {
	return func(c *expr.Call) *expr.Expr {
		wantAllText(c, 0, 1)
		return expr.Cheap(c.Strict(types.Boolean, func(f *expr.Frame) error {
			out, texts, parts := vec.Extend[bool](f.Out, f.Len), f.Args[0], f.Args[1]
			for i := range out {
				out[i] = test(texts.Text(i), parts.Text(i))
			}
			return nil
		}))
	}
}

func bindLocate(c *expr.Call) *expr.Expr {
	c.Optional(3, expr.IntLiteral(1)).Want(types.String, types.String, types.Int)
	return c.Lenient(types.Int, func(f *expr.Frame) error {
		parts, texts, starts := f.Args[0], f.Args[1], vec.Values[int32](f.Args[2])
		return expr.Fill(f, func(i int) (int32, error) {
			switch {
			case f.Args[2].IsNull(i):
				return 0, nil
			case parts.IsNull(i) || texts.IsNull(i):
				return 0, expr.ErrNull
			default:
				return locate(parts.Text(i), texts.Text(i), starts[i])
			}
		})
	})
}

func locate(part, s string, start int32) (int32, error) {
	if start < 1 {
		return 0, nil
	} else if part == "" {
		return 1, nil
	}
	s = s[skipCharacters(s, int(start)-1):]
	at := strings.Index(s, part)
	if at < 0 {
		return 0, nil
	}
	return start + int32(countCharacters(s[:at])), nil
}

func findInSet(item, list string) (int32, error) {
	place := int32(0)
	for candidate := range strings.SplitSeq(list, ",") {
		if place++; candidate == item {
			return place, nil
		}
	}
	return 0, nil
}

func firstCodePoint(s string) (int32, error) {
	for _, r := range s {
		return r, nil
	}
	return 0, nil
}

func bindLevenshtein(c *expr.Call) *expr.Expr {
	c.Optional(3, expr.IntLiteral(math.MaxInt32)).Want(types.String, types.String, types.Int)
	return c.Strict(types.Int, func(f *expr.Frame) error {
		var b, costs []int32
		return expr.Try3(func(x, y string, most int32) (int32, error) {
			b, costs = b[:0], append(costs[:0], 0)
			for _, r := range y {
				b, costs = append(b, r), append(costs, int32(len(costs)))
			}
			for _, r := range x {
				diagonal := costs[0]
				costs[0]++
				for k, other := range b {
					if r != other {
						diagonal++
					}
					diagonal, costs[k+1] = costs[k+1], min(diagonal, costs[k]+1, costs[k+1]+1)
				}
			}
			if costs[len(b)] > most {
				return -1, nil
			}
			return costs[len(b)], nil
		})(f)
	})
}

func appendSoundex(dst []byte, s string) ([]byte, error) {
	const codes, silent = "01230127022455012623017202", '7'
	if s == "" || s[0]&^0x20-'A' >= 26 {
		return append(dst, s...), nil
	}
	end, last := len(dst)+4, codes[s[0]&^0x20-'A']
	dst = append(dst, s[0]&^0x20)
	for i := 1; i < len(s) && len(dst) < end; i++ {
		code := byte('0')
		if letter := s[i]&^0x20 - 'A'; letter < 26 {
			code = codes[letter]
		}
		if code == silent {
			continue
		}
		if code != '0' && code != last {
			dst = append(dst, code)
		}
		last = code
	}
	return append(dst, "000"[:end-len(dst)]...), nil
}

func passesLuhn(s string) (bool, error) {
	sum := 0
	for i := range len(s) {
		digit := int(s[len(s)-1-i] - '0')
		if digit > 9 {
			return false, nil
		}
		digit <<= i & 1
		sum += digit/10 + digit%10
	}
	return s != "" && sum%10 == 0, nil
}
