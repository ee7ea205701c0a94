package parquet

import (
	"math"

	meta "github.com/parquet-go/parquet-go/format"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format/prune"
)

// Bounds returns what the statistics of a row group say of a column, when it is read as the field.
func (f *File) Bounds(group int, field types.Field) prune.Bounds {
	p, err := f.Project([]types.Field{field})
	// A column that the file lacks is left to the reader, which may have to refuse it.
	if err != nil || field.Type.IsNested() || len(p.sources) == 0 {
		return prune.Bounds{}
	}
	s := p.sources[0]
	chunk := &f.groups[group].Columns[s.leaf.column].MetaData
	// A count of 0 cannot be told from none, so only a required column is known to have no NULLs.
	bounds := prune.Bounds{
		NoNulls: s.leaf.def == 0, OnlyNulls: chunk.Statistics.NullCount == f.groups[group].NumRows, OrNaN: field.Type.IsFloating(),
	}
	if stored, ok := f.storedBounds(s.leaf, &chunk.Statistics); ok {
		bounds.Range = s.convertBounds(stored)
	}
	return bounds
}

// storedBounds returns a leaf's least and greatest physical value, if their order is that of the values as they are read.
func (f *File) storedBounds(leaf *node, statistics *meta.Statistics) (values, bool) {
	low, high, width := statistics.MinValue, statistics.MaxValue, plainWidth(leaf.element)
	t := leaf.stored.sqlType
	isJulian := f.calendar.dates && (t.Kind == types.KindDate || t.Kind == types.KindTimestamp)
	if len(high) == 0 || low == nil || isJulian || leaf.element.Type.V == meta.Int96 || width > 0 && (len(low) != width || len(high) != width) {
		return values{}, false
	}
	data := append(append(make([]byte, 0, max(len(low)+len(high), 16)), low...), high...) // aligned for any number
	return values{data: data, width: width, offsets: []int32{0, int32(len(low)), int32(len(data))}}, true
}

// convertBounds returns nil for bounds that are no range of the wanted type.
func (s source) convertBounds(stored values) *vec.Vector {
	bounds := vec.New(s.to)
	if s.widen == nil {
		if s.convert(bounds, stored) != nil {
			return nil
		}
	} else {
		narrow := vec.New(s.leaf.stored.sqlType)
		if s.convert(narrow, stored) != nil || s.widen(bounds, values{data: narrow.Data, width: narrow.Type.Width()}) != nil {
			return nil
		}
	}
	// NaN sorts last, and writers that meet one leave any bounds.
	if vec.Compare(bounds, 0, bounds, 1) > 0 || isNaN(bounds.Get(1)) {
		return nil
	}
	return bounds
}

func isNaN(value any) bool {
	single, _ := value.(float32)
	double, _ := value.(float64)
	return math.IsNaN(float64(single) + double)
}
