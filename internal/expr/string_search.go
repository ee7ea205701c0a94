package expr

import (
	"math"
	"strings"
	"unicode/utf8"

	"github.com/mbatch-engine/mbatch/internal/types"
	"github.com/mbatch-engine/mbatch/internal/vec"
)

func init() {
	register("string", []function{
		{"contains", "text, part", "Whether the part is in the text.", textTest(strings.Contains)},
		{"startswith", "text, part", "Whether the text starts with the part.", textTest(strings.HasPrefix)},
		{"endswith", "text, part", "Whether the text ends with the part.", textTest(strings.HasSuffix)},
		{"instr", "text, part", "Where the part first is, counted from 1, or 0.", typed(types.Int,
			try2(func(s, part string) (int32, error) { return locate(part, s, 1) }), types.String)},
		{"locate position", "part, text[, start]", "Where the part first is from start on, counted from 1, or 0.", bindLocate},
		{"find_in_set", "item, list", "The place of the item in a list with commas, counted from 1, or 0.",
			typed(types.Int, try2(findInSet), types.String)},
		{"ascii", "text", "The code point of the first character, or 0.", typed(types.Int, try1(firstCodePoint), types.String)},
		{"levenshtein", "a, b[, most]", "The edit distance, or -1 if it is more than most.", bindLevenshtein},
		{"soundex", "text", "The Soundex code of an English name.", typed(types.String, text1(appendSoundex), types.String)},
		{"is_valid_utf8", "text", "Whether the bytes are well-formed UTF-8.", typed(types.Boolean,
			try1(func(s string) (bool, error) { return utf8.ValidString(s), nil }), types.String)},
		{"luhn_check", "digits", "Whether the last digit is the Luhn check digit.",
			typed(types.Boolean, try1(passesLuhn), types.String)},
	})
}

func textTest(test func(s, part string) bool) binder {
	return func(c *call) *Expr {
		c.wantAllText(0, 1)
		return cheap(c.strict(types.Boolean, func(f *frame) error {
			out, texts, parts := vec.Extend[bool](f.out, f.n), f.args[0], f.args[1]
			for i := range out {
				out[i] = test(texts.Text(i), parts.Text(i))
			}
			return nil
		}))
	}
}

func bindLocate(c *call) *Expr {
	c.optional(3, intLiteral(1)).want(types.String, types.String, types.Int)
	return c.lenient(types.Int, func(f *frame) error {
		parts, texts, starts := f.args[0], f.args[1], vec.Values[int32](f.args[2])
		return fill(f, func(i int) (int32, error) {
			switch {
			case f.args[2].IsNull(i):
				return 0, nil
			case parts.IsNull(i) || texts.IsNull(i):
				return 0, errNull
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

func bindLevenshtein(c *call) *Expr {
	c.optional(3, intLiteral(math.MaxInt32)).want(types.String, types.String, types.Int)
	return c.strict(types.Int, func(f *frame) error {
		var b, costs []int32
		return try3(func(x, y string, most int32) (int32, error) {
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
