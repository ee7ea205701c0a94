package window

import (
	"sort"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/agg"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
)

// OverCall is a function of a row's place in its partition, or of a frame of rows around it.
type OverCall struct {
	// Function is row_number, rank, dense_rank, percent_rank, cume_dist, ntile, lag or nth_value; or "" for Aggregate.
	Function  string
	Aggregate *agg.Call
	Type      *types.Type
	Args      []int // places in the input: the aggregate's arguments, or the value and then lag's default
	// Number is how many rows lag looks back, or ahead if negative; nth_value's row, from 1; or ntile's buckets.
	Number      int64
	IgnoreNulls bool
	Start, End  FrameBound
	// Reach is the most microseconds by which a Start in a RANGE of time precedes its row.
	Reach int64
}

// FrameBound is one end of a frame: the partition's own if Unbounded, the row whose first sort key is the value
// at the place Column, or, if that is -1, the row Rows after the current one. Peers moves that to the edge of its ties.
type FrameBound struct {
	Unbounded bool
	Column    int
	Rows      int64
	Peers     bool
}

// partition is the rows from up to to of a batch, which are sorted. The calls are computed from the row first on;
// the rows before it have been emitted, and are only there for frames to reach.
type partition struct {
	rows            *vec.Batch
	order           []operator.SortKey
	from, first, to int
	before          *passed // brought up to date by appendCalls
	group           uint32  // of the accumulators
}

// passed counts the rows of a partition that have been emitted, and their distinct orderings.
type passed struct{ rows, ranks int64 }

// peersEnd returns the end of the rows that tie with the given one.
func (p partition) peersEnd(row int) int {
	end := row + 1
	for end < p.to && operator.CompareRows(p.rows, p.order, row, end) == 0 {
		end++
	}
	return end
}

// edge returns where the frame of a row, whose ties are from peers up to peersEnd, starts or ends.
func (p partition) edge(bound FrameBound, row, peers, peersEnd int, isEnd bool) int {
	past := 0
	if isEnd {
		peers, past = peersEnd, 1
	}
	switch {
	case bound.Unbounded:
		return []int{p.from, p.to}[past]
	case bound.Peers:
		return peers
	case bound.Column < 0:
		return int(min(max(int64(row+past)+bound.Rows, int64(p.from)), int64(p.to)))
	}
	key := p.order[0]
	return p.from + sort.Search(p.to-p.from, func(i int) bool {
		return key.Compare(p.rows.Columns[key.Column], p.from+i, p.rows.Columns[bound.Column], row) >= past
	})
}

// overCalls computes calls over partitions.
type overCalls struct {
	calls        []OverCall
	accumulators []agg.Accumulator // nil for a call that is no aggregate
	groups       []uint32
}

func newOverCalls(calls []OverCall) overCalls {
	o := overCalls{calls: calls, accumulators: make([]agg.Accumulator, len(calls))}
	for i, call := range calls {
		if call.Aggregate != nil {
			o.accumulators[i] = call.Accumulator()(call.Aggregate)
		}
	}
	return o
}

// appendCalls appends each call's values to its vector in out. An aggregate whose frame starts with the partition
// goes on from what its accumulator holds. Any other leaves its accumulator empty.
func (o *overCalls) appendCalls(out []*vec.Vector, p partition) error {
	held := make([][2]int, len(o.calls)) // the rows that each accumulator has
	for i := range held {
		if held[i] = [2]int{p.first, p.first}; o.calls[i].Aggregate != nil && o.calls[i].Start.Unbounded {
			held[i] = [2]int{p.from, p.accumulated(&o.calls[i], p.first)}
		}
	}
	for peers := p.first; peers < p.to; {
		peersEnd, rank := p.peersEnd(peers), p.before.rows+1
		p.before.ranks++
		for row := peers; row < peersEnd; row++ {
			p.before.rows++
			for i := range o.calls {
				call := &o.calls[i]
				from, to := p.edge(call.Start, row, peers, peersEnd, false), p.edge(call.End, row, peers, peersEnd, true)
				if call.Aggregate == nil {
					appendPositional(out[i], call, p, row, rank, peersEnd, from, to)
				} else if err := o.appendAggregate(out[i], i, p, &held[i], from, max(from, to)); err != nil {
					return fault.Locate(err, call.Aggregate.Pos)
				}
			}
		}
		peers = peersEnd
	}
	for i, call := range o.calls {
		if call.Aggregate != nil && !call.Start.Unbounded {
			o.accumulators[i].Clear(p.group)
		}
	}
	return nil
}

// appendAggregate moves an accumulator from the rows that it holds to those of a frame, and appends its result.
func (o *overCalls) appendAggregate(out *vec.Vector, i int, p partition, held *[2]int, from, to int) error {
	call, accumulator := &o.calls[i], o.accumulators[i]
	apply := func(from, to int, change func([]uint32, []*vec.Vector) error) error {
		if from >= to {
			return nil
		}
		args := make([]*vec.Vector, len(call.Args))
		for arg, place := range call.Args {
			args[arg] = p.rows.Columns[place].Slice(from, to)
		}
		for o.groups = o.groups[:0]; len(o.groups) < to-from; {
			o.groups = append(o.groups, p.group)
		}
		return change(o.groups, args)
	}
	if retractor, ok := accumulator.(agg.Retractor); call.Start.Unbounded || from == held[0] {
		from = held[0]
	} else if ok && held[0] < from && from <= held[1] {
		if err := apply(held[0], from, retractor.Retract); err != nil {
			return err
		}
	} else {
		accumulator.Clear(p.group)
		held[1] = from
	}
	if err := apply(held[1], to, accumulator.Update); err != nil {
		return err
	}
	*held = [2]int{from, max(to, held[1])}
	return accumulator.Result(out, []uint32{p.group})
}

func appendPositional(out *vec.Vector, call *OverCall, p partition, row int, rank int64, peersEnd, from, to int) {
	size := int64(p.to - p.from)
	switch call.Function {
	case "row_number":
		vec.Append(out, int32(p.before.rows))
	case "rank":
		vec.Append(out, int32(rank))
	case "dense_rank":
		vec.Append(out, int32(p.before.ranks))
	case "percent_rank":
		vec.Append(out, float64(rank-1)/float64(max(size-1, 1)))
	case "cume_dist":
		vec.Append(out, float64(peersEnd-p.from)/float64(size))
	case "ntile": // the first buckets are one row larger
		small, larger, place := size/call.Number, size%call.Number, int64(row-p.from)
		if inLarger := larger * (small + 1); place < inLarger {
			vec.Append(out, int32(place/(small+1)+1))
		} else {
			vec.Append(out, int32(larger+(place-inLarger)/small+1))
		}
	case "lag":
		appendNth(out, call, p, row, row, -call.Number, p.from, p.to)
	default:
		appendNth(out, call, p, row, from-1, call.Number, from, to)
	}
}

// appendNth appends the value that is the given steps from the row start, if that lies from up to to, or else row's default.
func appendNth(out *vec.Vector, call *OverCall, p partition, row, start int, steps int64, from, to int) {
	values, at := p.rows.Columns[call.Args[0]], int64(start)+steps
	inside := func() bool { return int64(from) <= at && at < int64(to) }
	if step := min(max(steps, -1), 1); call.IgnoreNulls && steps != 0 {
		for at = int64(start) + step; inside(); at += step {
			if !values.IsNull(int(at)) {
				if steps -= step; steps == 0 {
					break
				}
			}
		}
	}
	switch {
	case inside():
		out.AppendRow(values, int(at))
	case len(call.Args) > 1:
		out.AppendRow(p.rows.Columns[call.Args[1]], row)
	default:
		out.AppendNull()
	}
}

// Accumulator returns the method that makes the accumulators of an aggregate call.
func (c *OverCall) Accumulator() func(*agg.Call) agg.Accumulator {
	if c.Start.Unbounded {
		return (*agg.Call).New
	}
	return (*agg.Call).NewRetracting
}
