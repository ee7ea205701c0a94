package avro

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/datetime"
	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/format"
)

// Single values with no frame around them, as from_avro and to_avro have them.

// NewValueDecoder returns a function, for one goroutine, that appends a value of t to a vector even when it fails.
func (s *Schema) NewValueDecoder(t *types.Type) (func(record []byte, out *vec.Vector) error, error) {
	fields := t.Fields
	if t.Kind != types.KindStruct {
		fields = []types.Field{{Name: "value", Type: t}}
	}
	plan, bad := s.Compile(format.Projection{Fields: fields, Columns: format.All(fields), Zone: time.UTC}, true)
	if bad != nil {
		return nil, fault.Script("AVRO_INCOMPATIBLE_READ_TYPE", "%w", bad)
	}
	isNull := func(record []byte) bool {
		branch, size := binary.Varint(record)
		return size > 0 && uint64(branch) < uint64(len(s.branches)) && s.branches[branch].kind == kindNull
	}
	c := new(cursor)
	return func(record []byte, out *vec.Vector) error {
		switch *c = (cursor{data: record}); {
		case isNull(record):
			out.AppendNull()
		case t.Kind == types.KindStruct:
			plan.decode(c, out.Children)
			out.EndNested()
		default:
			plan.decode(c, []*vec.Vector{out})
		}
		if bad := cmp.Or(c.broken, c.bad); bad != nil {
			return bad
		}
		return nil
	}, nil
}

// ValueWriter appends row i of a vector, or says why the schema cannot hold it.
type ValueWriter func(dst []byte, v *vec.Vector, i int) ([]byte, error)

// WriteOwn is the ValueWriter of values that are not NULL, in the schema that a file has for their type.
func WriteOwn(dst []byte, v *vec.Vector, i int) ([]byte, error) {
	start := len(dst)
	dst = nullLast.appendValue(dst, v, i)
	return slices.Delete(dst, start, min(start+1, len(dst))), nil // the union's branch
}

// NewWriter returns the writer of values of t in the schema, or nil if it cannot hold them.
func (s *Schema) NewWriter(t *types.Type) ValueWriter {
	if s.kind == kindUnion {
		return s.unionWriter(t)
	}
	write := s.plainWriter(t)
	if write == nil {
		return nil
	}
	return func(dst []byte, v *vec.Vector, i int) ([]byte, error) {
		if v.IsNull(i) != (s.kind == kindNull) {
			return dst, fmt.Errorf("the schema has no room for a NULL %s", s)
		}
		return write(dst, v, i)
	}
}

// unionWriter takes the first branch that holds t.
func (s *Schema) unionWriter(t *types.Type) ValueWriter {
	null := slices.IndexFunc(s.branches, func(branch *Schema) bool { return branch.kind == kindNull })
	for at, branch := range s.branches {
		if write := branch.NewWriter(t); write != nil {
			return func(dst []byte, v *vec.Vector, i int) ([]byte, error) {
				if v.IsNull(i) && null >= 0 {
					return binary.AppendVarint(dst, int64(null)), nil
				}
				return write(binary.AppendVarint(dst, int64(at)), v, i)
			}
		}
	}
	return nil
}

func (s *Schema) plainWriter(t *types.Type) ValueWriter {
	switch own := s.plainType(); {
	case t.Kind == types.KindNull:
		return WriteOwn
	case s.kind == kindRecord && t.Kind == types.KindStruct:
		return s.recordWriter(t)
	case s.kind == kindArray && t.Kind == types.KindArray, s.kind == kindMap && t.Kind == types.KindMap && t.Key.Kind == types.KindString:
		return collectionWriter(s.items.NewWriter(t.Elem))
	case own == nil || !own.Equal(t) && (own.Kind != types.KindInt || !t.IsIntegral() || t.Kind == types.KindBigInt):
		return nil
	case t.Kind == types.KindDecimal:
		return s.decimalWriter
	case s.kind == kindEnum:
		return func(dst []byte, v *vec.Vector, i int) ([]byte, error) {
			if at := slices.Index(s.symbols, v.Text(i)); at >= 0 {
				return binary.AppendVarint(dst, int64(at)), nil
			}
			return dst, fmt.Errorf("'%s' is no symbol of the enum", format.Excerpt(v.Bytes(i), 80))
		}
	case s.kind == kindFixed:
		return func(dst []byte, v *vec.Vector, i int) ([]byte, error) {
			if len(v.Bytes(i)) != s.size {
				return dst, fmt.Errorf("a fixed has %d bytes, not %d", s.size, len(v.Bytes(i)))
			}
			return append(dst, v.Bytes(i)...), nil
		}
	case t.IsTimestamp() && strings.HasSuffix(s.logical, "millis"):
		return func(dst []byte, v *vec.Vector, i int) ([]byte, error) {
			return binary.AppendVarint(dst, datetime.FloorDiv(vec.Values[int64](v)[i], datetime.Milli)), nil
		}
	default:
		return WriteOwn
	}
}

func (s *Schema) decimalWriter(dst []byte, v *vec.Vector, i int) ([]byte, error) {
	n := vec.Values[decimal.Num](v)[i]
	digits := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, 16), uint64(n.HighBits())), n.LowBits())
	for len(digits) > 1 && int8(digits[0]) == int8(digits[1])>>7 {
		digits = digits[1:]
	}
	if s.kind != kindFixed {
		return appendBytes(dst, digits), nil
	}
	return append(append(dst, bytes.Repeat([]byte{byte(n.HighBits() >> 63)}, max(s.size-len(digits), 0))...), digits...), nil
}

// recordWriter matches fields by name. One that the struct lacks is NULL, and one that the schema lacks is refused.
func (s *Schema) recordWriter(t *types.Type) ValueWriter {
	writers, places, absent := make([]ValueWriter, len(s.fields)), make([]int, len(s.fields)), vec.Of(types.Null, nil)
	for k, f := range s.fields {
		held := types.Null
		if places[k] = types.IndexOf(t.Fields, f.names[0]); places[k] >= 0 {
			held = t.Fields[places[k]].Type
		}
		if writers[k] = f.schema.NewWriter(held); writers[k] == nil {
			return nil
		}
	}
	for place := range t.Fields {
		if !slices.Contains(places, place) {
			return nil
		}
	}
	return func(dst []byte, v *vec.Vector, i int) (_ []byte, err error) {
		for k := 0; k < len(writers) && err == nil; k++ {
			if places[k] < 0 {
				dst, err = writers[k](dst, absent, 0)
			} else {
				dst, err = writers[k](dst, v.Children[places[k]], i)
			}
		}
		return dst, err
	}
}

func collectionWriter(item ValueWriter) ValueWriter {
	if item == nil {
		return nil
	}
	return func(dst []byte, v *vec.Vector, i int) (_ []byte, err error) {
		from, to := v.Bounds(i)
		if to > from {
			dst = binary.AppendVarint(dst, int64(to-from))
		}
		for k := from; k < to && err == nil; k++ {
			if v.Type.Kind == types.KindMap {
				dst = appendBytes(dst, v.Children[0].Bytes(k))
			}
			dst, err = item(dst, v.Children[len(v.Children)-1], k)
		}
		return append(dst, 0), err
	}
}
