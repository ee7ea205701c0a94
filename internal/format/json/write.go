package json

import (
	"bytes"
	"encoding/base64"
	"io"
	"strconv"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/text"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/options"
)

// Style is the options for writing JSON.
type Style struct {
	times     format.Times
	keepNulls bool
	// likeJava writes small decimals with an exponent, and times that are map keys as their stored numbers.
	likeJava bool
	// quotesVariants writes a VARIANT as a string of its JSON, which tells its null from NULL.
	quotesVariants bool
}

// The styles to start from.
var (
	// ToJSON is that of Spark's to_json: no NULL fields, and times to the millisecond.
	ToJSON = Style{times: format.Millis, likeJava: true}
	// Sink is for files and topics: no NULL fields, and times to the microsecond, so that nothing is lost.
	Sink = Style{times: format.Micros}
	// Whole is Sink with NULL fields.
	Whole = Style{times: format.Micros, keepNulls: true}
	// Display is for the console and the output of queries: Whole, with each VARIANT as a string.
	Display = Style{times: format.Micros, keepNulls: true, quotesVariants: true}
)

// ReadStyle reads the options that change a style.
func ReadStyle(set *options.Set, defaults Style) Style {
	return Style{
		times:     format.ReadTimes(set, defaults.times),
		keepNulls: !set.BoolOr("ignoreNullFields", !defaults.keepNulls),
		likeJava:  defaults.likeJava,

		quotesVariants: defaults.quotesVariants,
	}
}

// Writer writes rows or values. It is safe for concurrent use.
type Writer struct {
	Style
	zone *time.Location
	root *shape
}

// shape has the keys of the objects at one place in a type, ready to append.
type shape struct {
	keys     [][]byte
	children []*shape
}

func newShape(t *types.Type) *shape {
	s := &shape{}
	for _, field := range t.Fields {
		s.keys = append(s.keys, append(AppendQuoted(nil, []byte(field.Name), false), ':'))
	}
	for _, child := range t.Children() {
		s.children = append(s.children, newShape(child))
	}
	return s
}

// NewWriter returns a writer of values of type t. For rows, that is a struct of their columns.
func (s Style) NewWriter(t *types.Type, zone *time.Location) *Writer {
	return &Writer{Style: s, zone: zone, root: newShape(t)}
}

// NewFileEncoder returns an encoder that writes one object on each line.
func (s Style) NewFileEncoder(w io.Writer, fields []types.Field, zone *time.Location) format.FileEncoder {
	return format.NewLineEncoder(w, nil, "\n", s.NewWriter(types.Struct(fields...), zone).AppendRow)
}

// AppendRow appends row i of b as an object.
func (w *Writer) AppendRow(dst []byte, b *vec.Batch, i int) []byte {
	return w.object(dst, w.root, b.Columns, i)
}

// AppendValue appends row i of v.
func (w *Writer) AppendValue(dst []byte, v *vec.Vector, i int) []byte {
	return w.value(dst, w.root, v, i)
}

func (w *Writer) object(dst []byte, s *shape, fields []*vec.Vector, i int) []byte {
	dst = append(dst, '{')
	first := len(dst)
	for f, key := range s.keys {
		if !w.keepNulls && fields[f].IsNull(i) {
			continue
		}
		if len(dst) > first {
			dst = append(dst, ',')
		}
		dst = w.value(append(dst, key...), s.children[f], fields[f], i)
	}
	return append(dst, '}')
}

func (w *Writer) value(dst []byte, s *shape, v *vec.Vector, i int) []byte {
	if v.IsNull(i) {
		return append(dst, "null"...)
	}
	switch v.Type.Kind {
	case types.KindString:
		return AppendQuoted(dst, v.Bytes(i), false)
	case types.KindBinary:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), v.Bytes(i)), '"')
	case types.KindFloat:
		return appendFloat(dst, float64(vec.Values[float32](v)[i]), 32)
	case types.KindDouble:
		return appendFloat(dst, vec.Values[float64](v)[i], 64)
	case types.KindDecimal:
		return w.decimal(dst, vec.Values[decimal.Num](v)[i], v.Type.Scale)
	case types.KindDate, types.KindTimestamp, types.KindTimestampNTZ:
		if number, ok := w.times.Epoch(v, i); ok {
			return strconv.AppendInt(dst, number, 10)
		}
		return requote(w.times.Append(dst, v, i, w.zone), len(dst), false)
	case types.KindVariant:
		if w.quotesVariants {
			return requote(text.Append(dst, v, i, w.zone), len(dst), false)
		}
		return text.Append(dst, v, i, w.zone)
	case types.KindYearMonth, types.KindDayTime, types.KindCalendar:
		return append(text.Append(append(dst, '"'), v, i, w.zone), '"')
	case types.KindStruct:
		return w.object(dst, s, v.Children, i)
	case types.KindArray:
		return append(w.items(append(dst, '['), s, v, i), ']')
	case types.KindMap:
		return append(w.items(append(dst, '{'), s, v, i), '}')
	default:
		return text.Append(dst, v, i, w.zone)
	}
}

func (w *Writer) items(dst []byte, s *shape, v *vec.Vector, i int) []byte {
	from, to := v.Bounds(i)
	last := len(v.Children) - 1
	for item := from; item < to; item++ {
		if item > from {
			dst = append(dst, ',')
		}
		if v.Type.Kind == types.KindMap {
			dst = append(requote(w.mapKey(dst, v.Children[0], item), len(dst), false), ':')
		}
		dst = w.value(dst, s.children[last], v.Children[last], item)
	}
	return dst
}

// mapKey appends the text of a key.
func (w *Writer) mapKey(dst []byte, keys *vec.Vector, i int) []byte {
	switch kind := keys.Type.Kind; {
	case !w.likeJava || keys.IsNull(i):
	case kind == types.KindDate || kind == types.KindYearMonth:
		return strconv.AppendInt(dst, int64(vec.Values[int32](keys)[i]), 10)
	case keys.Type.IsTimestamp() || kind == types.KindDayTime:
		return strconv.AppendInt(dst, vec.Values[int64](keys)[i], 10)
	case kind == types.KindStruct:
		dst = append(dst, '[')
		for f, field := range keys.Children {
			if f > 0 {
				dst = append(dst, ',')
			}
			dst = w.mapKey(dst, field, i)
		}
		return append(dst, ']')
	}
	return text.Append(dst, keys, i, w.zone)
}

func (w *Writer) decimal(dst []byte, n decimal.Num, scale int) []byte {
	const plainPlaces = 6 // Java turns to an exponent once the first digit is further from the point
	if !w.likeJava || scale <= plainPlaces {
		return decimal.Append(dst, n, scale)
	}
	var buffer [40]byte
	digits, negative := bytes.CutPrefix(decimal.Append(buffer[:0], n, 0), []byte("-"))
	exponent := len(digits) - 1 - scale
	if exponent >= -plainPlaces {
		return decimal.Append(dst, n, scale)
	}
	if negative {
		dst = append(dst, '-')
	}
	if dst = append(dst, digits[0]); len(digits) > 1 {
		dst = append(append(dst, '.'), digits[1:]...)
	}
	return strconv.AppendInt(append(dst, 'E'), int64(exponent), 10)
}
