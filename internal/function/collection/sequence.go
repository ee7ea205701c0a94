package collection

import (
	"cmp"

	"github.com/mbatch-engine/mbatch/internal/data/datetime"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	expr.Register("collections",
		expr.Func("sequence", "start, stop[, step]", "The integers, dates or timestamps from start to stop, by 1 or one day by default.",
			bindSequence),
	)
}

var errSequenceBounds = expr.NewProblem("INVALID_PARAMETER_VALUE.STEP", "the step does not lead from the start to the stop")

const microsPerDay = 24 * 3600 * 1_000_000

func bindSequence(c *expr.Call) *expr.Expr {
	places := expr.EveryNth(0, 1, len(c.Args))
	if len(c.Args) == 3 && c.Args[2].Type.IsInterval() {
		places = places[:2]
	}
	given := make([]*types.Type, len(places))
	for i := range given {
		given[i] = c.Args[i].Type
	}
	t, ok := expr.CommonType(given...)
	if fits := ok && (t.IsIntegral() && len(places) == len(c.Args) || expr.IsDatetime(t) && len(places) == 2); !fits {
		return c.Mismatch("SEQUENCE_WRONG_INPUT_TYPES", "needs integers, or dates or timestamps and an interval")
	}
	if c.Unify(places...); t.IsIntegral() {
		integers := expr.ByWidth(t, integerSequence[int8], integerSequence[int16], integerSequence[int32], integerSequence[int64])
		return c.Strict(types.Array(t), expr.EachRow(integers))
	}
	return c.Strict(types.Array(t), expr.EachRow(timeSequence))
}

// sequenceLength returns how many values lie from start to stop, if f.out has room for them.
func sequenceLength(f *expr.Frame, start, stop, step int64) (int, error) {
	if start != stop && cmp.Compare(stop, start) != cmp.Compare(step, 0) {
		return 0, errSequenceBounds
	}
	span, stride := uint64(stop-start), uint64(step)
	if step < 0 {
		span, stride = -span, -stride
	}
	n := min(span/max(stride, 1), expr.MaxElements) + 1
	return int(n), f.RoomForElements(n, f.Out.Type.Elem.Width())
}

func integerSequence[T expr.Integer](f *expr.Frame, i int) error {
	start, stop := vec.Values[T](f.Args[0])[i], vec.Values[T](f.Args[1])[i]
	step := T(cmp.Compare(stop, start))
	if len(f.Args) == 3 {
		step = vec.Values[T](f.Args[2])[i]
	}
	n, err := sequenceLength(f, int64(start), int64(stop), int64(step))
	if err != nil {
		return err
	}
	out := vec.Extend[T](f.Out.Children[0], n)
	for k := range out {
		out[k], start = start, start+step
	}
	f.Out.EndNested()
	return nil
}

// timeSequence adds each multiple of the step to the start, so that the ends of months do not drift.
func timeSequence(f *expr.Frame, i int) error {
	t, out := f.Out.Type.Elem, f.Out.Children[0]
	zone := expr.ZoneOf(t, f.Site.Location)
	instant := func(v *vec.Vector) int64 {
		if t.Kind == types.KindDate {
			return expr.SaturatingProduct(int64(vec.Values[int32](v)[i]), microsPerDay)
		}
		return vec.Values[int64](v)[i]
	}
	if t.Kind == types.KindDate {
		zone = expr.ZoneOf(types.TimestampNTZ, zone)
	}
	start, stop := instant(f.Args[0]), instant(f.Args[1])
	add, step, shortest := expr.AddDayTime, int64(cmp.Compare(stop, start))*microsPerDay, int64(1)
	var partOfDay int64 // passes as elapsed time, even where its multiples make up days
	if len(f.Args) == 3 && f.Args[2].Type.Kind == types.KindYearMonth {
		add, step, shortest = expr.AddMonths, int64(vec.Values[int32](f.Args[2])[i]), 28*microsPerDay
	} else if len(f.Args) == 3 {
		step = vec.Values[int64](f.Args[2])[i]
		partOfDay = step % microsPerDay
	}
	if t.Kind == types.KindDate && shortest == 1 && step != 0 && step/microsPerDay == 0 {
		return expr.NewProblem("INVALID_PARAMETER_VALUE.STEP", "the step between dates has to be a day or more")
	}
	if _, err := sequenceLength(f, start, stop, expr.SaturatingProduct(step, shortest)); err != nil {
		return err
	}
	for k, at := int64(1), start; cmp.Compare(at, stop) != cmp.Compare(step, 0) || k == 1; k++ {
		if t.Kind == types.KindDate {
			vec.Append(out, int32(datetime.FloorDiv(at, microsPerDay)))
		} else {
			vec.Append(out, at)
		}
		offset, ok := expr.MultiplyExact(k, step)
		elapsed := k * partOfDay
		next, err := add(start, offset-elapsed, zone)
		if at = next + elapsed; !ok || err != nil || start == stop || (at < next) != (elapsed < 0) {
			break
		}
	}
	f.Out.EndNested()
	return nil
}
