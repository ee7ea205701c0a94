package expr

import (
	"cmp"

	"github.com/mbatch-engine/mbatch/internal/datetime"
	"github.com/mbatch-engine/mbatch/internal/types"
	"github.com/mbatch-engine/mbatch/internal/vec"
)

func init() {
	register("collections", []function{
		{"sequence", "start, stop[, step]", "The integers, dates or timestamps from start to stop, by 1 or one day by default.",
			bindSequence},
	})
}

var errSequenceBounds = &problem{"", "the step does not lead from the start to the stop"}

const microsPerDay = 24 * 3600 * 1_000_000

func bindSequence(c *call) *Expr {
	places := everyNth(0, 1, len(c.args))
	if len(c.args) == 3 && c.args[2].Type.IsInterval() {
		places = places[:2]
	}
	given := make([]*types.Type, len(places))
	for i := range given {
		given[i] = c.args[i].Type
	}
	t, ok := CommonType(given...)
	if fits := ok && (t.IsIntegral() && len(places) == len(c.args) || isDatetime(t) && len(places) == 2); !fits {
		return c.mismatch("SEQUENCE_WRONG_INPUT_TYPES", "needs integers, or dates or timestamps and an interval")
	}
	if c.unify(places...); t.IsIntegral() {
		integers := byWidth(t, integerSequence[int8], integerSequence[int16], integerSequence[int32], integerSequence[int64])
		return c.strict(types.Array(t), eachRow(integers))
	}
	return c.strict(types.Array(t), eachRow(timeSequence))
}

// sequenceLength returns how many values lie from start to stop, if f.out has room for them.
func sequenceLength(f *frame, start, stop, step int64) (int, error) {
	if start != stop && cmp.Compare(stop, start) != cmp.Compare(step, 0) {
		return 0, errSequenceBounds
	}
	span, stride := uint64(stop-start), uint64(step)
	if step < 0 {
		span, stride = -span, -stride
	}
	n := min(span/max(stride, 1), maxElements) + 1
	return int(n), f.roomForElements(n, f.out.Type.Elem.Width())
}

func integerSequence[T integer](f *frame, i int) error {
	start, stop := vec.Values[T](f.args[0])[i], vec.Values[T](f.args[1])[i]
	step := T(cmp.Compare(stop, start))
	if len(f.args) == 3 {
		step = vec.Values[T](f.args[2])[i]
	}
	n, err := sequenceLength(f, int64(start), int64(stop), int64(step))
	if err != nil {
		return err
	}
	out := vec.Extend[T](f.out.Children[0], n)
	for k := range out {
		out[k], start = start, start+step
	}
	f.out.EndNested()
	return nil
}

// timeSequence adds each multiple of the step to the start, so that the ends of months do not drift.
func timeSequence(f *frame, i int) error {
	t, out := f.out.Type.Elem, f.out.Children[0]
	zone := zoneOf(t, f.site.zone)
	instant := func(v *vec.Vector) int64 {
		if t.Kind == types.KindDate {
			return saturatingProduct(int64(vec.Values[int32](v)[i]), microsPerDay)
		}
		return vec.Values[int64](v)[i]
	}
	if t.Kind == types.KindDate {
		zone = zoneOf(types.TimestampNTZ, zone)
	}
	start, stop := instant(f.args[0]), instant(f.args[1])
	add, step, shortest := addDayTime, int64(cmp.Compare(stop, start))*microsPerDay, int64(1)
	var partOfDay int64 // passes as elapsed time, even where its multiples make up days
	if len(f.args) == 3 && f.args[2].Type.Kind == types.KindYearMonth {
		add, step, shortest = addMonths, int64(vec.Values[int32](f.args[2])[i]), 28*microsPerDay
	} else if len(f.args) == 3 {
		step = vec.Values[int64](f.args[2])[i]
		partOfDay = step % microsPerDay
	}
	if t.Kind == types.KindDate && shortest == 1 && step != 0 && step/microsPerDay == 0 {
		return &problem{"", "the step between dates has to be a day or more"}
	}
	if _, err := sequenceLength(f, start, stop, saturatingProduct(step, shortest)); err != nil {
		return err
	}
	for k, at := int64(1), start; cmp.Compare(at, stop) != cmp.Compare(step, 0) || k == 1; k++ {
		if t.Kind == types.KindDate {
			vec.Append(out, int32(datetime.FloorDiv(at, microsPerDay)))
		} else {
			vec.Append(out, at)
		}
		offset, ok := multiplyExact(k, step)
		elapsed := k * partOfDay
		next, err := add(start, offset-elapsed, zone)
		if at = next + elapsed; !ok || err != nil || start == stop || (at < next) != (elapsed < 0) {
			break
		}
	}
	f.out.EndNested()
	return nil
}
