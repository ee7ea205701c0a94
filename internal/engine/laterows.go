package engine

import (
	"slices"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/plan"
	"github.com/mbatch-engine/mbatch/internal/vec"
)

// withLateRows returns a feed that also carries, for each table that keeps its late rows, that table's own row.
func (c *compiler) withLateRows(f feed) (_ feed, sinks []*sink, err error) {
	if eventTimeAmong(f.carried) < 0 {
		return f, nil, nil
	}
	for _, table := range plan.Tables(f.node) {
		if table.LateRows == nil {
			continue
		}
		node, row := plan.WithLateRows(f.node, table)
		if row == nil {
			continue
		}
		sink, err := c.sinkFor(*table.LateRows, row.Type.Fields, connector.Append)
		if err != nil {
			return f, nil, err
		}
		f.node, f.carried = node, append(slices.Clip(f.carried), plan.Named{Column: *row, Expr: row.Ref()})
		sinks = append(sinks, sink)
	}
	return f, sinks, nil
}

// late counts the late rows of the parcel at hand, and sends them to their tables' sinks.
func (sh *shard) late(_ *vec.Batch, rows []int32) error {
	sh.lateRows += int64(len(rows))
	in := sh.parcel.input
	for i, sink := range in.lateSinks {
		originals := sh.parcel.rows.Columns[len(in.visible())+i]
		picked := vec.New(originals.Type)
		picked.AppendRows(originals, slices.DeleteFunc(slices.Clone(rows), func(row int32) bool { return originals.IsNull(int(row)) }))
		if picked.Len == 0 {
			continue
		}
		if err := sh.lateOutputs[sink].Push(&vec.Batch{Columns: picked.Children, Len: picked.Len}); err != nil {
			return err
		}
	}
	return nil
}
