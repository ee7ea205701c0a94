package vec

import (
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/mbatch-engine/mbatch/internal/data/types"
)

// Record returns b as an Arrow record of the given schema. It shares b's buffers and lives as long as they do.
func (b *Batch) Record(schema *arrow.Schema) arrow.Record {
	columns := make([]arrow.Array, len(b.Columns))
	for i, column := range b.Columns {
		columns[i] = array.MakeFromData(column.arrowData(schema.Field(i).Type))
	}
	return array.NewRecord(schema, columns, int64(b.Len))
}

// Array returns v as an Arrow array that shares its buffers.
func (v *Vector) Array() arrow.Array { return array.MakeFromData(v.arrowData(v.Type.Arrow())) }

func (v *Vector) arrowData(t arrow.DataType) arrow.ArrayData {
	nulls := v.Nulls.Count()
	buffers := []*memory.Buffer{nil}
	if nulls > 0 && v.Type.Kind != types.KindNull {
		valid := make(Bitmap, (v.Len+63)/64)
		copy(valid, v.Nulls)
		for i := range valid {
			valid[i] = ^valid[i]
		}
		buffers[0] = memory.NewBufferBytes(arrow.GetBytes([]uint64(valid)))
	}
	if len(v.Offsets) > 0 {
		buffers = append(buffers, memory.NewBufferBytes(arrow.GetBytes(v.Offsets)))
	}
	var children []arrow.ArrayData
	switch t := t.(type) {
	case *arrow.NullType:
	case *arrow.BooleanType:
		packed := make([]byte, bitutil.BytesForBits(int64(v.Len)))
		for i, value := range v.Data[:v.Len] {
			packed[i>>3] |= (value & 1) << (i & 7)
		}
		buffers = append(buffers, memory.NewBufferBytes(packed))
	case *arrow.MapType:
		entries := []arrow.ArrayData{v.Children[0].arrowData(t.KeyType()), v.Children[1].arrowData(t.ItemType())}
		children = append(children, array.NewData(t.Elem(), v.Children[0].Len, []*memory.Buffer{nil}, entries, 0, 0))
	case arrow.NestedType:
		for i, field := range t.Fields() {
			children = append(children, v.Children[i].arrowData(field.Type))
		}
	default:
		buffers = append(buffers, memory.NewBufferBytes(v.Data))
	}
	return array.NewData(t, v.Len, buffers, children, nulls, 0)
}

// FromRecord returns a read-only view of a record whose columns hold the given types.
func FromRecord(record arrow.Record, columns []*types.Type) *Batch {
	b := &Batch{Columns: make([]*Vector, len(columns)), Len: int(record.NumRows())}
	for i, t := range columns {
		b.Columns[i] = FromArray(record.Column(i), t)
	}
	return b
}

// FromArray returns a read-only view of an array that holds type t.
func FromArray(a arrow.Array, t *types.Type) *Vector { return fromData(a.Data(), t, 0, a.Len()) }

func fromData(data arrow.ArrayData, t *types.Type, from, n int) *Vector {
	if n == 0 || t.Kind == types.KindNull {
		v := New(t)
		v.AppendNulls(n)
		return v
	}
	from += data.Offset()
	buffer := func(i int) []byte {
		if b := data.Buffers()[i]; b != nil {
			return b.Bytes()
		}
		return nil
	}
	v := &Vector{Type: t, Len: n}
	if valid := buffer(0); len(valid) > 0 && data.NullN() != 0 {
		v.Nulls = make(Bitmap, (n+63)/64)
		bitutil.InvertBitmap(valid, from, n, arrow.GetBytes([]uint64(v.Nulls)), 0)
		v.Nulls.Truncate(n)
	}
	switch t.Kind {
	case types.KindBoolean:
		packed, values := buffer(1), make([]byte, n)
		for i := range values {
			values[i] = packed[(from+i)>>3] >> ((from + i) & 7) & 1
		}
		v.Data = values
	case types.KindString, types.KindBinary, types.KindVariant:
		v.Offsets, v.Data = arrow.GetData[int32](buffer(1))[from:from+n+1], buffer(2)
	case types.KindArray:
		elements := data.Children()[0]
		v.Offsets = arrow.GetData[int32](buffer(1))[from : from+n+1]
		v.Children = []*Vector{fromData(elements, t.Elem, 0, elements.Len())}
	case types.KindMap:
		entries := data.Children()[0]
		v.Offsets = arrow.GetData[int32](buffer(1))[from : from+n+1]
		for i, child := range t.Children() {
			v.Children = append(v.Children, fromData(entries.Children()[i], child, entries.Offset(), entries.Len()))
		}
	case types.KindStruct:
		for i, field := range t.Fields {
			v.Children = append(v.Children, fromData(data.Children()[i], field.Type, from, n))
		}
	default:
		v.Data = buffer(1)[from*t.Width() : (from+n)*t.Width()]
	}
	return v
}
