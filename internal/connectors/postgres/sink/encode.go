package sink

import (
	"encoding/binary"
	"errors"
	"math"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/mbatch-engine/mbatch/internal/data/datetime"
	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

// encoder appends a value that is not NULL in COPY's binary form, without its length.
// Its error completes "column `x` holds ...", for a value that the server would refuse.
type encoder func(dst []byte, v *vec.Vector, row int) ([]byte, error)

var wire = binary.BigEndian

const nullLength = math.MaxUint32

// PostgreSQL counts from the year 2000, and its dates run from 4714 BC to the year 5874897.
const (
	epochDays = 10957
	firstDay  = -2451545
	endDay    = 2145031949
)

var errTimeRange = errors.New("a date outside PostgreSQL's range")

// appendField appends a value after its length.
func appendField(dst []byte, encode encoder, v *vec.Vector, row int) ([]byte, error) {
	dst = wire.AppendUint32(dst, nullLength)
	if v.IsNull(row) {
		return dst, nil
	}
	start := len(dst)
	dst, err := encode(dst, v, row)
	wire.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst, err
}

// encoderFor returns the encoder of values of a type for a column, or nil if the column cannot take them.
// A type that we do not know takes a STRING, which the server has to parse.
func encoderFor(t *types.Type, c column, zone *time.Location) (encode encoder, parsed bool) {
	switch {
	case t.Kind == types.KindNull:
		return appendBytes, false // never called
	case c.IsArray && t.Kind != types.KindArray:
		return nil, false
	case c.IsArray:
		c.IsArray = false
		if encode, parsed = encoderFor(t.Elem, c, zone); encode == nil {
			return nil, false
		} else if parsed {
			c.OID = pgtype.TextOID
		}
		return arrayOf(encode, c.OID), parsed
	case c.Labels != nil:
		return when(t.Kind == types.KindString, toEnum(c)), false
	}
	if choose, known := encoders[c.Type]; known {
		return choose(t, c, zone), false
	}
	return when(t.Kind == types.KindString, checked(appendBytes, checkText)), true
}

// encoders choose an encoder by the name of a column's type.
var encoders = map[string]func(*types.Type, column, *time.Location) encoder{
	"bool": toBoolean, "int2": toInteger, "int4": toInteger, "int8": toInteger, "float4": toFloat, "float8": toFloat, "numeric": toNumeric,
	"text": toText, "varchar": toText, "bpchar": toText, "citext": toText, "json": toJSON, "jsonb": toJSON, "uuid": toUUID, "bytea": toBytes,
	"date": toDate, "timestamp": toTimestamp, "timestamptz": toTimestamp, "interval": toInterval,
}

func when(fits bool, encode encoder) encoder {
	if fits {
		return encode
	}
	return nil
}

func arrayOf(element encoder, oid uint32) encoder {
	return func(dst []byte, v *vec.Vector, row int) (_ []byte, err error) {
		from, to := v.Bounds(row)
		// One dimension, a flag for NULLs that the server does not rely on, the type, the length, and the first index.
		for _, n := range [...]uint32{1, 0, oid, uint32(to - from), 1} {
			dst = wire.AppendUint32(dst, n)
		}
		for i := from; i < to && err == nil; i++ {
			dst, err = appendField(dst, element, v.Children[0], i)
		}
		return dst, err
	}
}

func toBoolean(t *types.Type, _ column, _ *time.Location) encoder {
	return when(t.Kind == types.KindBoolean, func(dst []byte, v *vec.Vector, row int) ([]byte, error) { return append(dst, v.Data[row]), nil })
}

func toBytes(t *types.Type, _ column, _ *time.Location) encoder {
	return when(t.IsBytes(), appendBytes)
}

func appendBytes(dst []byte, v *vec.Vector, row int) ([]byte, error) {
	return append(dst, v.Bytes(row)...), nil
}

func toDate(t *types.Type, _ column, _ *time.Location) encoder {
	return when(t.Kind == types.KindDate, func(dst []byte, v *vec.Vector, row int) ([]byte, error) {
		day := int64(vec.Values[int32](v)[row]) - epochDays
		if day < firstDay || day >= endDay {
			return dst, errTimeRange
		}
		return wire.AppendUint32(dst, uint32(day)), nil
	})
}

// toTimestamp goes between an instant and a wall clock by the session's zone, as CAST does.
func toTimestamp(t *types.Type, c column, zone *time.Location) encoder {
	convert := func(micros int64, _ *time.Location) int64 { return micros }
	if t.Kind == types.KindTimestamp && c.Type == "timestamp" {
		convert = datetime.ToLocal
	} else if t.Kind == types.KindTimestampNTZ && c.Type == "timestamptz" {
		convert = datetime.ToInstant
	}
	const first = (firstDay + epochDays) * datetime.Day // the last is beyond Spark's
	return when(t.IsTimestamp(), func(dst []byte, v *vec.Vector, row int) ([]byte, error) {
		micros := vec.Values[int64](v)[row]
		converted := convert(micros, zone)
		if converted < first || micros < first-datetime.Day { // the second would have wrapped around
			return dst, errTimeRange
		}
		return wire.AppendUint64(dst, uint64(converted-epochDays*datetime.Day)), nil
	})
}

func toInterval(t *types.Type, _ column, _ *time.Location) encoder {
	return when(t.IsInterval() || t.Kind == types.KindCalendar, func(dst []byte, v *vec.Vector, row int) ([]byte, error) {
		if t.Kind == types.KindCalendar {
			c := datetime.CalendarOf(vec.Values[decimal.Num](v)[row])
			return wire.AppendUint32(wire.AppendUint32(wire.AppendUint64(dst, uint64(c.Micros)), uint32(c.Days)), uint32(c.Months)), nil
		}
		var micros, months int64
		if t.Kind == types.KindYearMonth {
			months = int64(vec.Values[int32](v)[row])
		} else {
			micros = vec.Values[int64](v)[row]
		}
		dst = wire.AppendUint64(dst, uint64(micros%datetime.Day))
		return wire.AppendUint32(wire.AppendUint32(dst, uint32(micros/datetime.Day)), uint32(months)), nil
	})
}
