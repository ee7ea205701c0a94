package vec

import (
	"bytes"
	"cmp"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/mbatch-engine/mbatch/internal/data/types"
)

// Compare orders row i of a against row j of b, which have one type, as Spark does:
// NULL first, NaN last and equal to itself, and -0.0 equal to 0.0.
func Compare(a *Vector, i int, b *Vector, j int) int {
	if aNull, bNull := a.IsNull(i), b.IsNull(j); aNull || bNull {
		return compareBools(bNull, aNull)
	}
	switch a.Type.Kind {
	case types.KindBoolean, types.KindTinyInt:
		return cmp.Compare(Values[int8](a)[i], Values[int8](b)[j])
	case types.KindSmallInt:
		return cmp.Compare(Values[int16](a)[i], Values[int16](b)[j])
	case types.KindInt, types.KindDate, types.KindYearMonth:
		return cmp.Compare(Values[int32](a)[i], Values[int32](b)[j])
	case types.KindBigInt, types.KindTimestamp, types.KindTimestampNTZ, types.KindDayTime:
		return cmp.Compare(Values[int64](a)[i], Values[int64](b)[j])
	case types.KindFloat:
		return CompareFloats(Values[float32](a)[i], Values[float32](b)[j])
	case types.KindDouble:
		return CompareFloats(Values[float64](a)[i], Values[float64](b)[j])
	case types.KindDecimal, types.KindCalendar:
		return Values[decimal128.Num](a)[i].Cmp(Values[decimal128.Num](b)[j])
	case types.KindString, types.KindBinary, types.KindVariant:
		return bytes.Compare(a.Bytes(i), b.Bytes(j))
	case types.KindStruct:
		return compareChildren(a, i, b, j)
	default:
		aFrom, aTo := a.Bounds(i)
		bFrom, bTo := b.Bounds(j)
		for k := range min(aTo-aFrom, bTo-bFrom) {
			if order := compareChildren(a, aFrom+k, b, bFrom+k); order != 0 {
				return order
			}
		}
		return cmp.Compare(aTo-aFrom, bTo-bFrom)
	}
}

func compareChildren(a *Vector, i int, b *Vector, j int) int {
	for f, child := range a.Children {
		if order := Compare(child, i, b.Children[f], j); order != 0 {
			return order
		}
	}
	return 0
}

// CompareFloats orders two floats as Spark does.
func CompareFloats[T float32 | float64](a, b T) int {
	// cmp.Compare puts NaN first, so compare the negations the other way round.
	return cmp.Compare(-b, -a)
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	default:
		return -1
	}
}
