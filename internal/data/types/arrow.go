package types

import (
	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/internal/fault"
)

var arrowTypes = [...]arrow.DataType{
	KindNull:         arrow.Null,
	KindBoolean:      arrow.FixedWidthTypes.Boolean,
	KindTinyInt:      arrow.PrimitiveTypes.Int8,
	KindSmallInt:     arrow.PrimitiveTypes.Int16,
	KindInt:          arrow.PrimitiveTypes.Int32,
	KindBigInt:       arrow.PrimitiveTypes.Int64,
	KindFloat:        arrow.PrimitiveTypes.Float32,
	KindDouble:       arrow.PrimitiveTypes.Float64,
	KindString:       arrow.BinaryTypes.String,
	KindBinary:       arrow.BinaryTypes.Binary,
	KindDate:         arrow.FixedWidthTypes.Date32,
	KindTimestamp:    &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"},
	KindTimestampNTZ: &arrow.TimestampType{Unit: arrow.Microsecond},
	KindYearMonth:    arrow.FixedWidthTypes.MonthInterval,
	KindDayTime:      arrow.FixedWidthTypes.Duration_us,
	KindVariant:      arrow.BinaryTypes.Binary,
	KindCalendar:     &arrow.FixedSizeBinaryType{ByteWidth: 16},
}

// typeKey is the field metadata that keeps what Arrow's types cannot say: an interval's units, or that bytes are a
// VARIANT or a calendar interval.
const typeKey = "mbatch.type"

// Arrow returns the Arrow type that holds t.
func (t *Type) Arrow() arrow.DataType {
	switch t.Kind {
	case KindDecimal:
		return &arrow.Decimal128Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	case KindArray:
		return arrow.ListOfField(arrowField(Field{Name: "element", Type: t.Elem}))
	case KindMap:
		return arrow.MapOfWithMetadata(t.Key.Arrow(), arrowMetadata(t.Key), t.Elem.Arrow(), arrowMetadata(t.Elem))
	case KindStruct:
		return arrow.StructOf(arrowFields(t.Fields)...)
	default:
		return arrowTypes[t.Kind]
	}
}

// ArrowSchema returns the Arrow schema of rows with the given fields.
func ArrowSchema(fields []Field) *arrow.Schema { return arrow.NewSchema(arrowFields(fields), nil) }

func arrowFields(fields []Field) []arrow.Field {
	result := make([]arrow.Field, len(fields))
	for i, field := range fields {
		result[i] = arrowField(field)
	}
	return result
}

func arrowField(field Field) arrow.Field {
	return arrow.Field{Name: field.Name, Type: field.Type.Arrow(), Nullable: true, Metadata: arrowMetadata(field.Type)}
}

func arrowMetadata(t *Type) arrow.Metadata {
	if t.IsInterval() || t.Kind == KindVariant || t.Kind == KindCalendar {
		return arrow.NewMetadata([]string{typeKey}, []string{t.String()})
	}
	return arrow.Metadata{}
}

// FromArrow returns the fields that the given Arrow fields hold. It is the inverse of ArrowSchema.
func FromArrow(fields []arrow.Field) ([]Field, error) {
	result := make([]Field, len(fields))
	for i, field := range fields {
		t, err := fromArrowField(field)
		if err != nil {
			return nil, err
		}
		result[i] = Field{Name: field.Name, Type: t}
	}
	return result, nil
}

func fromArrowField(field arrow.Field) (*Type, error) {
	switch t := field.Type.(type) {
	case *arrow.Decimal128Type:
		return Decimal(int(t.Precision), int(t.Scale)), nil
	case *arrow.TimestampType:
		if t.Unit == arrow.Microsecond && t.TimeZone != "" {
			return Timestamp, nil
		}
	case *arrow.ListType:
		elem, err := fromArrowField(t.ElemField())
		return Array(elem), err
	case *arrow.MapType:
		entry, err := FromArrow([]arrow.Field{t.KeyField(), t.ItemField()})
		if err != nil {
			return nil, err
		}
		return Map(entry[0].Type, entry[1].Type), nil
	case *arrow.StructType:
		fields, err := FromArrow(t.Fields())
		return Struct(fields...), err
	}
	name, _ := field.Metadata.GetValue(typeKey)
	for _, t := range []*Type{Variant, Calendar} {
		if name == t.String() && arrow.TypeEqual(t.Arrow(), field.Type) {
			return t, nil
		}
	}
	for kind, candidate := range arrowTypes[:KindCalendar] {
		if candidate != nil && arrow.TypeEqual(candidate, field.Type) {
			return withUnits(&Type{Kind: Kind(kind)}, field.Metadata), nil
		}
	}
	return nil, fault.Script("UNSUPPORTED_ARROWTYPE", "column %s has the Arrow type %s, which is no SQL type", field.Name, field.Type).
		WithHint("Use signed integers, timestamps in microseconds, and strings and lists with 32-bit offsets.")
}

func withUnits(t *Type, metadata arrow.Metadata) *Type {
	if !t.IsInterval() {
		return t
	}
	widest := DayTime
	if t.Kind == KindYearMonth {
		widest = YearMonth
	}
	name, _ := metadata.GetValue(typeKey)
	for from := widest.From; from <= widest.To; from++ {
		for to := from; to <= widest.To; to++ {
			if candidate := Interval(from, to); candidate.String() == name {
				return candidate
			}
		}
	}
	return widest
}
