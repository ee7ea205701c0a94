package variant

import (
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/data/types"
)

// Type returns the SQL type that a value has, with a struct for an object.
func (v Value) Type() *types.Type {
	switch v.Kind() {
	case types.KindStruct:
		fields := make([]types.Field, v.Len())
		for i := range fields {
			fields[i] = types.Field{Name: strings.Clone(v.Key(i)), Type: v.At(i).Type()}
		}
		return types.Struct(fields...)
	case types.KindArray:
		elem := types.Null
		for i := range v.Len() {
			elem = Merge(elem, v.At(i).Type())
		}
		return types.Array(elem)
	default:
		t, _ := v.Scalar()
		return t
	}
}

// Merge returns the type that holds values of two that Type gave. Where they have nothing in common, that is VARIANT.
func Merge(a, b *types.Type) *types.Type {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case a.Kind == types.KindNull || a.Equal(b):
		return b
	case a.IsNumeric() && b.IsFloating(), a.Kind == types.KindDate && b.IsTimestamp():
		return b
	case a.Kind == types.KindDouble && b.IsNumeric(), a.IsTimestamp() && b.IsTimestamp():
		return a
	case a.IsNumeric() && !a.IsFloating() && b.Kind == types.KindDecimal:
		if a.IsIntegral() {
			a = types.Decimal(20, 0)
		}
		scale := max(a.Scale, b.Scale)
		if precision := max(a.Precision-a.Scale, b.Precision-b.Scale) + scale; precision <= types.MaxPrecision {
			return types.Decimal(precision, scale)
		}
		return types.Double
	case a.Kind == types.KindArray && b.Kind == a.Kind:
		return types.Array(Merge(a.Elem, b.Elem))
	case a.Kind == types.KindStruct:
		all := slices.Concat(a.Fields, b.Fields)
		slices.SortStableFunc(all, func(x, y types.Field) int { return strings.Compare(x.Name, y.Name) })
		merged := all[:0]
		for _, field := range all {
			if last := len(merged) - 1; last >= 0 && merged[last].Name == field.Name {
				merged[last].Type = Merge(merged[last].Type, field.Type)
			} else {
				merged = append(merged, field)
			}
		}
		return types.Struct(merged...)
	default:
		return types.Variant
	}
}

// AppendType spells a type as schema_of_variant does, with OBJECT for a struct.
func AppendType(dst []byte, t *types.Type) []byte {
	switch t.Kind {
	case types.KindArray:
		return append(AppendType(append(dst, "ARRAY<"...), t.Elem), '>')
	case types.KindStruct:
		dst = append(dst, "OBJECT<"...)
		for i, field := range t.Fields {
			dst = append(dst, ", "[:min(i, 1)*2]...)
			dst = AppendType(append(append(dst, types.QuoteName(field.Name)...), ": "...), field.Type)
		}
		return append(dst, '>')
	default:
		return append(dst, t.SQL()...)
	}
}
