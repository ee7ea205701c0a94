package debezium

import (
	"encoding/base64"
	stdjson "encoding/json"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mbatch-engine/mbatch/internal/datetime"
	"github.com/mbatch-engine/mbatch/internal/decimal"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/types"
	"github.com/mbatch-engine/mbatch/internal/vec"
)

// encodings says how a field's decimals and times are written.
type encodings struct {
	decimalAsText bool
	scale         *int          // of a decimal in base64; nil for the column's own
	unit          time.Duration // of a timestamp that is a number; 0 to tell by its size
}

// rowDecoder reads before and after. Decimals and times are read as text first, and then by Debezium's rules.
type rowDecoder struct {
	fields    []types.Field
	json      format.RecordDecoder
	plain     *vec.Batch
	zone      *time.Location
	fallback  encodings
	encodings []encodings // by field
}

func isEncoded(t *types.Type) bool {
	return t.Kind == types.KindDecimal || t.Kind == types.KindDate || t.IsTimestamp()
}

func newRowDecoder(f *Format, fields []types.Field, zone *time.Location) (*rowDecoder, error) {
	plain := slices.Clone(fields)
	for i, field := range plain {
		if isEncoded(field.Type) {
			plain[i].Type = types.String
		}
	}
	inner, err := f.Format.NewDecoder(format.Projection{Fields: plain, Columns: format.All(plain), Zone: zone})
	d := &rowDecoder{fields: fields, json: inner, plain: vec.NewBatch(types.Of(plain)), zone: zone, fallback: f.fallback}
	d.encodings = slices.Repeat([]encodings{f.fallback}, len(fields))
	return d, err
}

// connectSchema is the part of a Kafka Connect schema that says how values are encoded.
type connectSchema struct {
	Type, Name, Field string
	Parameters        map[string]string
	Fields            []connectSchema
}

var units = map[string]time.Duration{
	"io.debezium.time.Timestamp": time.Millisecond, "org.apache.kafka.connect.data.Timestamp": time.Millisecond,
	"io.debezium.time.MicroTimestamp": time.Microsecond, "io.debezium.time.NanoTimestamp": time.Nanosecond,
}

// describe takes the encodings from an event's schema, which may be empty.
func (d *rowDecoder) describe(text []byte) *format.RecordError {
	var envelope connectSchema
	if err := stdjson.Unmarshal(text, &envelope); err != nil && len(text) > 0 {
		return &format.RecordError{Field: "schema", Reason: "it is no Kafka Connect schema"}
	}
	d.encodings = slices.Repeat([]encodings{d.fallback}, len(d.fields))
	for _, part := range envelope.Fields {
		for _, field := range part.Fields {
			if place := types.IndexOf(d.fields, field.Field); place >= 0 && part.Field == "after" {
				d.encodings[place].decimalAsText = field.Type != "bytes"
				if unit, ok := units[field.Name]; ok {
					d.encodings[place].unit = unit
				}
				if scale, err := strconv.Atoi(field.Parameters["scale"]); err == nil {
					d.encodings[place].scale = &scale
				}
			}
		}
	}
	return nil
}

// decode appends to out the row whose text is the one value of object.
func (d *rowDecoder) decode(object, out *vec.Vector) error {
	if object.IsNull(0) {
		out.AppendNull()
		return nil
	}
	d.plain.Reset()
	if err := d.json.Decode(object.Bytes(0), d.plain.Columns); err != nil {
		return err
	}
	for i, value := range d.plain.Columns {
		switch column := out.Children[i]; {
		case value.IsNull(0):
			column.AppendNull()
		case !isEncoded(column.Type):
			column.AppendRow(value, 0)
		case !d.appendEncoded(column, value.Text(0), d.encodings[i]):
			bad := format.Mismatch(value.Bytes(0), column.Type)
			if bad.Field = d.fields[i].Name; column.Type.Kind == types.KindDecimal {
				bad.Hint = "Set 'decimalHandlingMode' to the connector's decimal.handling.mode, and declare the column's own scale."
			}
			return bad
		}
	}
	out.EndNested()
	return nil
}

func (d *rowDecoder) appendEncoded(out *vec.Vector, text string, e encodings) (ok bool) {
	number, err := strconv.ParseInt(text, 10, 64)
	switch isNumber := err == nil; {
	case out.Type.Kind == types.KindDecimal:
		value, ok := decimalOf(text, out.Type, e)
		vec.Append(out, value)
		return ok
	case out.Type.Kind == types.KindDate && isNumber:
		vec.Append(out, int32(number))
		return int64(int32(number)) == number
	case out.Type.Kind == types.KindDate:
		days, ok := datetime.ParseDate(text)
		vec.Append(out, days)
		return ok
	case isNumber:
		number, ok = microsOf(number, e.unit)
	case out.Type.Kind == types.KindTimestampNTZ:
		number, ok = datetime.ParseTimestampNTZ(text)
	default:
		number, ok = datetime.ParseTimestamp(text, d.zone)
	}
	vec.Append(out, number)
	return ok
}

// microsOf reads a time since 1970. With no unit given, it takes the largest that leaves it before the year 10000.
func microsOf(count int64, unit time.Duration) (int64, bool) {
	const year10000 = 253_402_300_800 // in seconds
	size := max(count, -count)
	for _, candidate := range []time.Duration{time.Millisecond, time.Microsecond} {
		if unit == 0 && size/int64(time.Second/candidate) < year10000 {
			unit = candidate
		}
	}
	if unit < time.Microsecond {
		return datetime.FloorDiv(count, 1000), true
	}
	return count * unit.Microseconds(), size/int64(time.Second/unit) < 30*year10000
}

// longestUnscaled is far more bytes than 38 digits take.
const longestUnscaled = 1024

// decimalOf reads digits, the base64 of an unscaled value, or an object of such a value and its scale.
func decimalOf(text string, t *types.Type, e encodings) (decimal.Num, bool) {
	variable := struct {
		Scale int
		Value []byte
	}{Scale: t.Scale}
	if e.scale != nil {
		variable.Scale = *e.scale
	}
	var err error
	if strings.HasPrefix(text, "{") {
		err = stdjson.Unmarshal([]byte(text), &variable)
	} else if variable.Value, err = base64.StdEncoding.Strict().DecodeString(text); err != nil || e.decimalAsText {
		value, err := decimal.Parse(text, t)
		return value, err == nil
	}
	if err != nil || len(variable.Value) == 0 || len(variable.Value) > longestUnscaled {
		return decimal.Num{}, false
	}
	unscaled := new(big.Int).SetBytes(variable.Value)
	if variable.Value[0] >= 0x80 { // two's complement
		unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(variable.Value))))
	}
	value, err := decimal.Parse(unscaled.String()+"e"+strconv.Itoa(-variable.Scale), t)
	return value, err == nil
}
