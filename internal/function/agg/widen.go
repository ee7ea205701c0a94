package agg

import (
	"reflect"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/state"
)

// ArgTypes returns the types of the call's arguments, as its accumulator gets them.
func (c *Call) ArgTypes() []*types.Type {
	all := make([]*types.Type, len(c.Args))
	for i, arg := range c.Args {
		all[i] = arg.Type
	}
	return all
}

// Widening returns how a stored group of one call becomes a group of the same function over wider arguments.
// Build is the method that gives their accumulators. The Recoder is nil if the bytes stay as they are.
func Widening(from, to *Call, build func(*Call) Accumulator) (_ state.Recoder, ok bool) {
	before, after := from.ArgTypes(), to.ArgTypes()
	if slices.EqualFunc(before, after, (*types.Type).Equal) {
		return nil, true
	}
	if !slices.EqualFunc(before, after, types.Evolves) && !isSum(from) {
		return nil, false
	}
	old, current := unwrapped(build(from)), unwrapped(build(to))
	old.Grow(1)
	current.Grow(1)
	through := func(move func()) (state.Recoder, bool) {
		return func(dst, stored []byte) []byte {
			old.Clear(0)
			current.Clear(0)
			old.Decode(stored, 0)
			move()
			return current.Encode(dst, 0)
		}, true
	}
	switch old := old.(type) {
	case *count, *bitFold[int8], *bitFold[int16], *bitFold[int32]:
		return nil, true
	case *bag:
		rows := vec.NewWidening(before[:len(old.rows.Columns)], after[:len(old.rows.Columns)])
		return func(dst, stored []byte) []byte {
			for dst, stored = append(dst, stored[:bagHeader]...), stored[bagHeader:]; len(stored) > 0; {
				dst, stored = rows.Recode(dst, stored)
			}
			return dst
		}, slices.EqualFunc(before, after, types.Widens) || !old.distinct && slices.EqualFunc(before, after, types.Evolves)
	case *integerSum[int64]:
		if move := sumMover(current, after[0], 0); move != nil {
			return through(func() { move(tally[decimal.Num]{old.At[0].count, decimal.FromInt(old.At[0].value)}) })
		}
	case *decimalSum:
		if move := sumMover(current, after[0], before[0].Scale); move != nil && types.Widens(before[0], after[0]) {
			return through(func() { move(old.At[0]) })
		}
	case *extreme, *end:
		if reflect.TypeOf(old) == reflect.TypeOf(current) { // an ordering value comes before its row's
			slices.Reverse(before)
			slices.Reverse(after)
			held := vec.NewWidening(before, after)
			return func(dst, stored []byte) []byte {
				dst, _ = held.Recode(dst, stored)
				return dst
			}, true
		}
	}
	if decider, _ := from.Decider(); decider != 0 || len(before) != 1 {
		return nil, false
	}
	return through(func() { // the result is one of the values, and stands for them all
		result := vec.New(from.Type)
		_ = old.Result(result, []uint32{0}) // choosing a value cannot fail
		_ = current.Update([]uint32{0}, []*vec.Vector{vec.Of(after[0], vec.Widen(result.Get(0), from.Type, after[0]))})
	})
}

// isSum holds for a sum of integers, which has cast them to BIGINT whatever their own width.
func isSum(c *Call) bool {
	return (c.Name == "sum" || c.Name == "try_sum") && c.Type.Kind == types.KindBigInt
}

func unwrapped(a Accumulator) Accumulator {
	if wrapper, ok := a.(struct{ Accumulator }); ok {
		return wrapper.Accumulator
	}
	return a
}

// sumMover returns the function that gives the first group of a sum the tally of an exact one, or nil for any other accumulator.
func sumMover(to Accumulator, arg *types.Type, scale int) func(tally[decimal.Num]) {
	switch to := to.(type) {
	case *decimalSum:
		return func(t tally[decimal.Num]) {
			value, fits := decimal.Rescale(t.value, scale, arg.Scale, decimal.HalfUp)
			if !fits {
				panic(sumOverflow())
			}
			to.At[0] = tally[decimal.Num]{t.count, value}
		}
	case *doubleSum:
		return func(t tally[decimal.Num]) { to.At[0] = tally[float64]{t.count, decimal.Float(t.value, scale)} }
	default:
		return nil
	}
}
