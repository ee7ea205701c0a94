package window

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/state"
)

// RankSpec describes the first rows of each partition. The output is the Columns and, if Numbered, the rank as an INT.
type RankSpec struct {
	Keys    []*types.Type // of the partitions
	Columns []*types.Type // the first of the input
	Order   []operator.SortKey
	// Function is "row_number", "rank" or "dense_rank". The rows whose rank is above Skip and at most Limit are emitted.
	Function    string
	Skip, Limit int64
	Numbered    bool
	// TakesDeletes says that the input may take rows back, so that every row is kept: any may move up.
	TakesDeletes bool
	// EventTime is the place in the input of the time at which a row's partition closes, or NoEventTime.
	// A partition that closes is emitted once, then. Any other is emitted as it changes.
	EventTime int
	Layout    state.Layout
}

func (s *RankSpec) output() []*types.Type {
	if s.Numbered {
		return append(slices.Clip(s.Columns), types.Int)
	}
	return s.Columns
}

func (s *RankSpec) appendOrdering(dst []byte, b *vec.Batch, row int) []byte {
	for _, key := range s.Order {
		dst = b.Columns[key.Column].EncodeOrder(dst, row, key.Descending, key.NullsFirst)
	}
	return dst
}

// admit returns the rows that are not late, and the id of each one's partition.
func (s *RankSpec) admit(o *operator.Timed, partitions *state.Table, b *vec.Batch, keys *state.Keys) (*vec.Batch, []uint32, error) {
	b, keys, err := o.DropLate(b, keys)
	if err != nil {
		return nil, nil, err
	}
	ids, added := partitions.Intern(keys)
	if s.EventTime != operator.NoEventTime {
		operator.ExpireAfter(partitions, ids, added, b.Columns[s.EventTime], 0)
	}
	return b, ids, nil
}

// laterWinsTies holds in a descending order, as keeping the last row of a key needs. In any other the earlier comes first.
func (s *RankSpec) laterWinsTies() bool { return len(s.Order) > 0 && s.Order[0].Descending }

type rank struct {
	operator.Timed
	RankSpec
	partitions *state.Table
	arrivals   state.Cells[uint64] // how many rows each partition has had
	emitted    state.Blobs         // each partition's last output, as ranked leaves it
	rows       *state.Ordered      // a row's ordering, its tie-breaker, the row, and where the row starts
	changes    operator.Changes

	item, list []byte
}

// NewRank returns an operator that keeps the first rows of each partition.
func NewRank(env operator.Env, spec RankSpec) operator.Keyed {
	if spec.IsShort() {
		return newTop(env, spec)
	}
	o := &rank{Timed: operator.NewTimed(env, spec.EventTime), RankSpec: spec, rows: state.NewOrdered(state.Layout{Name: "rows"})}
	spec.Layout.Columns = []string{"arrivals", "last rows"}
	o.partitions = state.NewTable(spec.Layout, state.KeyWidth(spec.Keys), &o.arrivals, &o.emitted)
	o.changes = operator.NewChanges(env.Out, spec.output())
	return o
}

func (o *rank) Tables() []*state.Table { return []*state.Table{o.partitions, o.rows.Table} }

// tieBreakerSize is the length of what keeps rows that tie in the order of their arrival.
const tieBreakerSize = 8

func (o *rank) Process(b *vec.Batch, keys *state.Keys) error {
	b, ids, err := o.admit(&o.Timed, o.partitions, b, keys)
	if err != nil {
		return err
	}
	stored := vec.Batch{Columns: b.Columns[:len(o.Columns)]}
	for row, id := range ids {
		o.partitions.Touch(id)
		o.item = binary.BigEndian.AppendUint64(o.appendOrdering(o.item[:0], b, row), o.tieBreaker(id))
		start := len(o.item)
		o.item = binary.BigEndian.AppendUint32(stored.Encode(o.item, row), uint32(start))
		o.rows.Add(o.partitions.OwnerOf(id), o.item, operator.SignOf(b))
	}
	return nil
}

// tieBreaker orders rows that tie by their arrival. Where rows can be taken back it is 0, since a delete has to find its row.
func (o *rank) tieBreaker(id uint32) uint64 {
	if o.TakesDeletes {
		return 0
	}
	if o.arrivals.At[id]++; o.laterWinsTies() {
		return ^o.arrivals.At[id]
	}
	return o.arrivals.At[id]
}

// ranked returns a partition's output, each row after its length, and drops the rows that can never be in it.
func (o *rank) ranked(id uint32) []byte {
	var ordering []byte
	var beyond [][]byte
	var place, number int64
	o.list = o.list[:0]
	o.rows.Scan(o.partitions.OwnerOf(id), func(item []byte, count int64) bool {
		row := operator.PayloadOf(item)
		own := item[:len(item)-len(row)-4-tieBreakerSize]
		for range count {
			place++
			switch tied := place > 1 && bytes.Equal(own, ordering); {
			case o.Function == "row_number", o.Function == "rank" && !tied:
				number = place
			case !tied:
				number++
			}
			if ordering = append(ordering[:0], own...); number > o.Limit {
				beyond = append(beyond, slices.Clone(item))
				return !o.TakesDeletes
			}
			if o.item = append(o.item[:0], row...); o.Numbered {
				o.item = binary.LittleEndian.AppendUint32(append(o.item, vec.EncodedPresent), uint32(number))
			}
			if number > o.Skip {
				o.list = state.AppendBytes(o.list, o.item)
			}
		}
		return true
	})
	for i := 0; !o.TakesDeletes && i < len(beyond); i++ {
		o.rows.Add(o.partitions.OwnerOf(id), beyond[i], -1)
	}
	return o.list
}

// emitDifference emits what turns one output into another.
func (o *rank) emitDifference(before, after []byte) error {
	kept := map[string]int{}
	for rest := before; len(rest) > 0; {
		var row []byte
		row, rest = state.CutBytes(rest)
		kept[string(row)]++
	}
	for rest := after; len(rest) > 0; {
		var row []byte
		if row, rest = state.CutBytes(rest); kept[string(row)] > 0 {
			kept[string(row)]--
		} else {
			o.changes.Inserts.AppendEncoded(row)
		}
	}
	for row, times := range kept {
		for range times {
			o.changes.Deletes.AppendEncoded([]byte(row))
		}
	}
	return o.changes.FlushIfFull()
}

func (o *rank) Advance(watermark int64) (int64, error) {
	o.Watermark = watermark
	err := o.partitions.Evict(watermark, func(ids []uint32) error {
		for _, id := range ids {
			if err := o.emitDifference(nil, o.ranked(id)); err != nil {
				return err
			}
		}
		return nil
	})
	return watermark, cmp.Or(err, o.rows.Evict(watermark, nil), o.changes.Flush())
}

func (o *rank) Flush() error {
	err := o.partitions.VisitTouched(func(ids []uint32) error {
		for _, id := range ids {
			list := o.ranked(id)
			if o.EventTime != operator.NoEventTime || len(list) > 0 && bytes.Equal(list, o.emitted.Get(id)) {
				continue
			}
			if err := o.emitDifference(o.emitted.Get(id), list); err != nil {
				return err
			}
			if o.emitted.Set(id, list); len(list) == 0 && o.TakesDeletes {
				o.partitions.Delete(id)
			}
		}
		return nil
	})
	return cmp.Or(err, o.changes.Flush())
}

func (o *rank) IsPrompt() bool { return o.EventTime != operator.NoEventTime }
