package debezium

import (
	"cmp"
	"encoding/base64"
	stdjson "encoding/json"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/format/json"
)

const (
	// mostDigits is more than a numeric of PostgreSQL can be declared with. It bounds a value's bytes and its scale.
	mostDigits  = 2048
	decimalHint = "Set 'decimalHandlingMode' to the connector's decimal.handling.mode, and declare the column as a DECIMAL of its own scale."
)

// nonFinite has the words for such a numeric, where decimals come as text.
var nonFinite = map[string]string{"NAN": "NaN", "POSITIVE_INFINITY": "+Inf", "NEGATIVE_INFINITY": "-Inf"}

// appendNumber reads the encodings of a decimal, and a BIT(1). A bare number is always itself.
func (f *field) appendNumber(v *vec.Vector, value json.Value, isNumber bool) (bool, *format.RecordError) {
	text := format.View(value.Text)
	var encoded struct {
		Scale int
		Value []byte
	}
	var err error
	switch {
	case isNumber:
		return false, nil
	case !value.Quoted && (text == "true" || text == "false"):
		return appendDigits(v, map[string]string{"true": "1", "false": "0"}[text]), nil
	case !value.Quoted:
		err = stdjson.Unmarshal(value.Text, &encoded)
	case f.meaning == aDecimal:
		encoded.Value, err = base64.StdEncoding.DecodeString(text)
		if encoded.Scale = f.typ.Scale; f.Parameters["scale"] != "" && err == nil {
			encoded.Scale, err = strconv.Atoi(f.Parameters["scale"])
		}
	case f.typ.IsFloating() && nonFinite[text] != "":
		return appendDigits(v, nonFinite[text]), nil
	case f.typ.Kind != types.KindDecimal || f.Type != "" && f.Type != "bytes" || f.Type == "" && cmp.Or(f.decimalMode, "precise") != "precise":
		return false, nil
	default:
		if encoded.Value, err = base64.StdEncoding.Strict().DecodeString(text); err != nil {
			return false, nil
		}
		if encoded.Scale = f.typ.Scale; f.Type == "" && f.decimalMode == "" && strings.Trim(text, "0123456789") == "" {
			if _, err := decimal.Parse(digitsOf(encoded.Value, encoded.Scale), f.typ); err != nil {
				return false, nil
			} else if _, err := decimal.Parse(text, f.typ); err == nil {
				return false, ambiguous(value.Text, "digits or base64", decimalHint)
			}
		}
	}
	if err != nil || len(encoded.Value) == 0 || max(len(encoded.Value), encoded.Scale, -encoded.Scale) > mostDigits {
		return false, nil
	}
	digits := digitsOf(encoded.Value, encoded.Scale)
	if !appendDigits(v, digits) {
		return false, format.Mismatch([]byte(digits), f.typ).WithHint(decimalHint)
	}
	return true, nil
}

// digitsOf spells an unscaled value, which is in two's complement with its highest byte first.
func digitsOf(unscaled []byte, scale int) string {
	n := new(big.Int).SetBytes(unscaled)
	if unscaled[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))))
	}
	sign, digits := strings.Repeat("-", max(-n.Sign(), 0)), n.Abs(n).String()
	if scale <= 0 {
		return sign + digits + strings.Repeat("0", -scale)
	}
	digits = strings.Repeat("0", max(scale+1-len(digits), 0)) + digits
	return sign + digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
}

// appendDigits appends a number to a numeric or STRING vector, if it fits.
func appendDigits(v *vec.Vector, digits string) bool {
	switch t := v.Type; {
	case t.Kind == types.KindString:
		v.AppendText(digits)
	case t.Kind == types.KindDecimal:
		n, err := decimal.Parse(digits, t)
		if err != nil {
			return false
		}
		vec.Append(v, n)
	case t.IsFloating():
		n, _ := strconv.ParseFloat(digits, 8*t.Width()) // past the range, it is an infinity
		format.AppendFloat(v, n)
	default:
		whole, fraction, _ := strings.Cut(digits, ".")
		n, err := strconv.ParseInt(whole, 10, 64)
		return t.IsIntegral() && err == nil && strings.Trim(fraction, "0") == "" && format.AppendInteger(v, n)
	}
	return true
}

// appendBits reads a BIT(n), which is in base64 with its lowest byte first.
func (f *field) appendBits(v *vec.Vector, text []byte) *format.RecordError {
	bits, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil || len(bits) > mostDigits && f.typ.Kind != types.KindString {
		return format.Mismatch(text, f.typ)
	}
	slices.Reverse(bits)
	switch n := new(big.Int).SetBytes(bits); {
	case f.typ.Kind == types.KindBoolean:
		vec.Append(v, n.Sign() != 0)
	case f.typ.Kind == types.KindString:
		digits := n.Text(2)
		if length, _ := strconv.Atoi(f.Parameters["length"]); length <= 8*mostDigits { // a column with no limit has a huge one
			digits = strings.Repeat("0", max(length-len(digits), 0)) + digits
		}
		v.AppendText(digits)
	case !appendDigits(v, n.String()):
		return format.Mismatch([]byte(n.String()), f.typ)
	}
	return nil
}
