package sink

import (
	"bytes"
	"fmt"
	"math"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/datetime"
	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/text"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

// The signs of a numeric.
const (
	numericPositive = 0
	numericNegative = 0x4000
	numericNaN      = 0xC000
)

func outOfRange(v *vec.Vector, row int, c column) error {
	return fmt.Errorf("%s, which is out of range for %s", text.Append(nil, v, row, time.UTC), c.Declared)
}

// wholeAt returns a value of an integral type, or the unscaled one of a decimal, and whether that fits.
func wholeAt(v *vec.Vector, row int) (int64, bool) {
	switch v.Type.Kind {
	case types.KindBigInt:
		return vec.Values[int64](v)[row], true
	case types.KindInt:
		return int64(vec.Values[int32](v)[row]), true
	case types.KindSmallInt:
		return int64(vec.Values[int16](v)[row]), true
	case types.KindTinyInt:
		return int64(vec.Values[int8](v)[row]), true
	default:
		return decimal.Int(vec.Values[decimal.Num](v)[row])
	}
}

func floatAt(v *vec.Vector, row int) float64 {
	switch v.Type.Kind {
	case types.KindDouble:
		return vec.Values[float64](v)[row]
	case types.KindFloat:
		return float64(vec.Values[float32](v)[row])
	case types.KindDecimal:
		return decimal.Float(vec.Values[decimal.Num](v)[row], v.Type.Scale)
	default:
		n, _ := wholeAt(v, row)
		return float64(n)
	}
}

func toInteger(t *types.Type, c column, _ *time.Location) encoder {
	size := map[string]int{"int2": 2, "int4": 4, "int8": 8}[c.Type]
	unused := 64 - 8*size
	return when(t.IsIntegral() || t.Kind == types.KindDecimal && t.Scale == 0, func(dst []byte, v *vec.Vector, row int) ([]byte, error) {
		n, fits := wholeAt(v, row)
		if !fits || n<<unused>>unused != n {
			return dst, outOfRange(v, row, c)
		}
		return wire.AppendUint64(dst, uint64(n<<unused))[:len(dst)+size], nil
	})
}

func toFloat(t *types.Type, c column, _ *time.Location) encoder {
	if c.Type == "float8" {
		return when(t.IsNumeric(), func(dst []byte, v *vec.Vector, row int) ([]byte, error) {
			return wire.AppendUint64(dst, math.Float64bits(floatAt(v, row))), nil
		})
	}
	return when(t.IsNumeric(), func(dst []byte, v *vec.Vector, row int) ([]byte, error) {
		f := floatAt(v, row)
		if math.IsInf(float64(float32(f)), 0) && !math.IsInf(f, 0) {
			return dst, outOfRange(v, row, c)
		}
		return wire.AppendUint32(dst, math.Float32bits(float32(f))), nil
	})
}

// toNumeric leaves the rounding to the server, but foresees where that overflows.
func toNumeric(t *types.Type, c column, _ *time.Location) encoder {
	modifier := c.Modifier - 4
	precision, columnScale := int(modifier>>16), int(modifier<<21>>21) // the scale has 11 bits, and a sign
	return when(t.IsNumeric(), func(dst []byte, v *vec.Vector, row int) ([]byte, error) {
		var n decimal.Num
		scale := t.Scale
		switch {
		case t.Kind == types.KindDecimal:
			n = vec.Values[decimal.Num](v)[row]
		case t.IsIntegral():
			whole, _ := wholeAt(v, row)
			n = decimal.FromInt(whole)
		case math.IsNaN(floatAt(v, row)):
			return appendNumeric(dst, nil, 0, numericNaN), nil
		case math.IsInf(floatAt(v, row), 0):
			return dst, outOfRange(v, row, c)
		default:
			n, scale = decimal.Digits(floatAt(v, row), 8*t.Width())
		}
		var buffer [48]byte
		digits, sign := decimal.Append(buffer[:0], n, 0), uint16(numericPositive)
		if digits[0] == '-' {
			digits, sign = digits[1:], numericNegative
		}
		if digits[0] == '0' {
			digits = nil
		} else if modifier >= 0 && !fitsRounded(digits, scale, precision, columnScale) {
			return dst, outOfRange(v, row, c)
		}
		return appendNumeric(dst, digits, scale, sign), nil
	})
}

// fitsRounded reports whether digits at a scale fit numeric(precision, toScale).
func fitsRounded(digits []byte, scale, precision, toScale int) bool {
	if kept := len(digits) - scale + toScale; kept != precision {
		return kept < precision
	}
	return len(digits) <= precision || digits[precision] < '5' || len(bytes.TrimLeft(digits[:precision], "9")) > 0
}

// appendNumeric writes digits at a scale in groups of four, which are counted from the decimal point.
func appendNumeric(dst, digits []byte, scale int, sign uint16) []byte {
	lead := int(datetime.FloorMod(int64(scale-len(digits)), 4)) // the zeros that fill the first group
	groups, weight := (lead+len(digits)+3)/4, (lead+len(digits)-scale)/4-1
	for _, n := range [...]uint16{uint16(groups), uint16(weight), sign, uint16(max(scale, 0))} {
		dst = wire.AppendUint16(dst, n)
	}
	for at := -lead; at < len(digits); at += 4 {
		var group uint16
		for i := at; i < at+4; i++ {
			if group *= 10; i >= 0 && i < len(digits) {
				group += uint16(digits[i] - '0')
			}
		}
		dst = wire.AppendUint16(dst, group)
	}
	return dst
}
