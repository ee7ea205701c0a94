package window

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/state"
)

// shortList is the most rows that top keeps for a partition, since it copies them all for each that gets in.
const shortList = 64

// IsShort reports whether a rank runs as top, which emits only the net changes of an epoch.
func (s *RankSpec) IsShort() bool {
	return s.Function == "row_number" && !s.TakesDeletes && 0 < s.Limit && s.Limit <= shortList
}

// top is rank for a few numbered rows of an input that takes none back. A row that does not get in is dropped on one
// comparison, and changes no state.
type top struct {
	operator.Timed
	RankSpec
	partitions *state.Table
	// A list has the last row first. Each is its ordering and then the row, both after their lengths.
	lists   state.Blobs
	emitted state.Blobs // the list as it was last emitted, while it has changed since
	counts  state.Cells[topCounts]
	changes operator.Changes

	ordering, row, list []byte
	before, after       [][]byte
}

type topCounts struct{ rows, changed uint32 }

func newTop(env operator.Env, spec RankSpec) operator.Keyed {
	o := &top{Timed: operator.NewTimed(env, spec.EventTime), RankSpec: spec, changes: operator.NewChanges(env.Out, spec.output())}
	spec.Layout.Columns = []string{"first rows", "last output", "counts"}
	o.partitions = state.NewTable(spec.Layout, state.KeyWidth(spec.Keys), &o.lists, &o.emitted, &o.counts)
	return o
}

func (o *top) Tables() []*state.Table { return []*state.Table{o.partitions} }

func (o *top) Process(b *vec.Batch, keys *state.Keys) error {
	b, ids, err := o.admit(&o.Timed, o.partitions, b, keys)
	if err != nil {
		return err
	}
	stored := vec.Batch{Columns: b.Columns[:len(o.Columns)]}
	for row, id := range ids {
		o.ordering = o.appendOrdering(o.ordering[:0], b, row)
		list, counts := o.lists.Get(id), &o.counts.At[id]
		at, last := o.placeIn(list)
		full := int64(counts.rows) == o.Limit
		if full && at == 0 {
			continue
		}
		if o.partitions.Touch(id); counts.changed == 0 && o.EventTime == operator.NoEventTime {
			o.emitted.Set(id, list)
			counts.changed = 1
		}
		if !full {
			counts.rows, last = counts.rows+1, 0
		}
		o.row = stored.Encode(o.row[:0], row)
		o.list = append(state.AppendBytes(state.AppendBytes(append(o.list[:0], list[last:at]...), o.ordering), o.row), list[at:]...)
		o.lists.Set(id, o.list)
	}
	return nil
}

// placeIn returns where a row with o.ordering belongs in a list and, unless that is its start, where its first entry ends.
func (o *top) placeIn(list []byte) (at, firstEnd int) {
	for at < len(list) {
		ordering, rest := state.CutBytes(list[at:])
		if order := bytes.Compare(o.ordering, ordering); order > 0 || order == 0 && !o.laterWinsTies() {
			break
		}
		_, rest = state.CutBytes(rest)
		at = len(list) - len(rest)
		firstEnd = cmp.Or(firstEnd, at)
	}
	return at, firstEnd
}

// rowsOf returns the rows of a list that are output, in order.
func (o *top) rowsOf(rows [][]byte, list []byte) [][]byte {
	for rows = rows[:0]; len(list) > 0; {
		var row []byte
		_, list = state.CutBytes(list)
		row, list = state.CutBytes(list)
		rows = append(rows, row)
	}
	slices.Reverse(rows)
	return rows[min(o.Skip, int64(len(rows))):]
}

// emitDifference emits what turns a partition's last output into its present one. Rows keep their order from one to the other.
func (o *top) emitDifference(id uint32) error {
	o.before, o.after = o.rowsOf(o.before, o.emitted.Get(id)), o.rowsOf(o.after, o.lists.Get(id))
	old := 0
	for place, row := range o.after {
		if old < len(o.before) && bytes.Equal(row, o.before[old]) {
			old++
			continue
		}
		if o.appendRow(o.changes.Inserts, row, place); o.Numbered && old < len(o.before) {
			o.appendRow(o.changes.Deletes, o.before[old], old)
			old++
		}
	}
	for ; old < len(o.before); old++ {
		o.appendRow(o.changes.Deletes, o.before[old], old)
	}
	o.emitted.Clear(id)
	o.counts.At[id].changed = 0
	return o.changes.FlushIfFull()
}

func (o *top) appendRow(to *vec.Batch, row []byte, place int) {
	for _, column := range to.Columns[:len(o.Columns)] {
		row = column.AppendEncoded(row)
	}
	if to.Len++; o.Numbered {
		vec.Append(to.Columns[len(o.Columns)], int32(o.Skip)+int32(place)+1)
	}
}

func (o *top) emitDifferences(ids []uint32) error {
	for _, id := range ids {
		if o.EventTime == operator.NoEventTime && o.counts.At[id].changed == 0 {
			continue
		}
		if err := o.emitDifference(id); err != nil {
			return err
		}
	}
	return nil
}

func (o *top) Advance(watermark int64) (int64, error) {
	o.Watermark = watermark
	return watermark, cmp.Or(o.partitions.Evict(watermark, o.emitDifferences), o.changes.Flush())
}

func (o *top) Flush() error {
	if o.EventTime != operator.NoEventTime {
		return nil
	}
	defer o.emitted.Rewind()
	return cmp.Or(o.partitions.VisitTouched(o.emitDifferences), o.changes.Flush())
}

func (o *top) IsPrompt() bool { return o.EventTime != operator.NoEventTime }
