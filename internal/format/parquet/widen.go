package parquet

import (
	"fmt"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/datetime"
	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

// sameBits reports whether values of one plain type can be read as another as they are.
func sameBits(from, to *types.Type) bool {
	switch {
	case from.Kind == types.KindDecimal:
		return to.Kind == types.KindDecimal && from.Scale == to.Scale && from.Precision <= to.Precision
	case to.IsInterval() && from.IsIntegral():
		return from.Width() == to.Width()
	default:
		return from.Kind == to.Kind || from.IsBytes() && to.IsBytes() || from.IsTimestamp() && to.IsTimestamp()
	}
}

// digits returns how many digits an exact number has before and after its point.
func digits(t *types.Type) (whole, fraction int) {
	if t.Kind == types.KindDecimal {
		return t.Precision - t.Scale, t.Scale
	}
	return map[int]int{1: 3, 2: 5, 4: 10, 8: 19}[t.Width()], 0
}

func isExact(t *types.Type) bool { return t.IsNumeric() && !t.IsFloating() }

// widener returns what turns the values of a vector of one plain type into another with no loss, or nil.
func widener(from, to *types.Type) converter {
	switch {
	case from.Kind == types.KindDate && to.Kind == types.KindTimestampNTZ:
		return func(out *vec.Vector, in values) error {
			times := vec.Extend[int64](out, in.len())
			convertAll(times, cast[int32](in.data))
			return multiplyTimes(times, datetime.Day)
		}
	case isExact(from) && to.Kind == types.KindDecimal:
		return decimalWidener(from, to)
	case from.Width() >= to.Width():
		return nil
	case from.Kind == types.KindFloat && to.Kind == types.KindDouble:
		return fromNumbers[float64, float32]
	case from.Kind == types.KindTinyInt:
		return integerWidener[int8](to)
	case from.Kind == types.KindSmallInt:
		return integerWidener[int16](to)
	case from.Kind == types.KindInt:
		return integerWidener[int32](to)
	default:
		return nil
	}
}

func integerWidener[From integer](to *types.Type) converter {
	return map[types.Kind]converter{
		types.KindSmallInt: fromNumbers[int16, From], types.KindInt: fromNumbers[int32, From],
		types.KindBigInt: fromNumbers[int64, From],
		types.KindFloat:  fromNumbers[float32, From], types.KindDouble: fromNumbers[float64, From],
	}[to.Kind]
}

func decimalWidener(from, to *types.Type) converter {
	if whole, fraction := digits(from); whole > to.Precision-to.Scale || fraction > to.Scale {
		return nil
	}
	unscaled := map[int]converter{
		1: integersToDecimal[int8], 2: integersToDecimal[int16], 4: integersToDecimal[int32], 8: integersToDecimal[int64],
		16: copyValues,
	}[from.Width()]
	return func(out *vec.Vector, in values) error {
		start := out.Len
		err := unscaled(out, in)
		numbers := vec.Values[decimal.Num](out)[start:]
		for i, n := range numbers {
			numbers[i], _ = decimal.Convert(n, from.Scale, to) // it has the digits
		}
		return err
	}
}

// Merge returns the narrowest fields as which files with either of two sets of fields can be read.
func Merge(known, others []types.Field) ([]types.Field, error) { return mergeFields("", known, others) }

func mergeFields(prefix string, known, others []types.Field) ([]types.Field, error) {
	merged := slices.Clone(known)
	for i, other := range others {
		if first := types.IndexOf(others, other.Name); first < i {
			return nil, fmt.Errorf("`%s` and `%s` have the same name", prefix+others[first].Name, prefix+other.Name)
		}
		at := types.IndexOf(merged, other.Name)
		if at < 0 {
			at, merged = len(merged), append(merged, other)
		}
		var err error
		if merged[at].Type, err = mergeTypes(prefix+other.Name, merged[at].Type, other.Type); err != nil {
			return nil, err
		}
	}
	return merged, nil
}

func mergeTypes(path string, a, b *types.Type) (*types.Type, error) {
	switch {
	case a.Kind == types.KindNull:
		return b, nil
	case b.Kind == types.KindNull:
		return a, nil
	case a.Kind == b.Kind && a.Kind == types.KindStruct:
		fields, err := mergeFields(path+".", a.Fields, b.Fields)
		return types.Struct(fields...), err
	case a.Kind == b.Kind && a.IsNested():
		merged, err := &types.Type{Kind: a.Kind}, error(nil)
		if merged.Elem, err = mergeTypes(path, a.Elem, b.Elem); err == nil && a.Kind == types.KindMap {
			merged.Key, err = mergeTypes(path, a.Key, b.Key)
		}
		return merged, err
	}
	candidates := []*types.Type{a, b}
	switch {
	case a.Kind != b.Kind && (a.IsInterval() || b.IsInterval()):
		candidates = nil
	case a.Kind != b.Kind && a.IsBytes():
		candidates = []*types.Type{types.Binary}
	case a.Kind != b.Kind && a.IsTimestamp() && b.IsTimestamp():
		candidates = []*types.Type{types.Timestamp}
	case isExact(a) && isExact(b):
		aWhole, aFraction := digits(a)
		bWhole, bFraction := digits(b)
		scale := max(aFraction, bFraction)
		candidates = append(candidates, types.Decimal(min(max(aWhole, bWhole)+scale, types.MaxPrecision), scale))
	default:
		candidates = append(candidates, types.Double)
	}
	for _, t := range candidates {
		if (sameBits(a, t) || widener(a, t) != nil) && (sameBits(b, t) || widener(b, t) != nil) {
			return t, nil
		}
	}
	return nil, fmt.Errorf("column `%s` is %s, and %s in an earlier file", path, b.SQL(), a.SQL())
}
