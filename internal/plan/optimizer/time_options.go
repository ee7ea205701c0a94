package optimizer

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/plan/logical"
)

// withTimeOptions gives each watermark the columns that its tables' options need, before pruning would drop them.
func withTimeOptions(n logical.Node) logical.Node {
	n = logical.RewriteInputs(n, withTimeOptions)
	watermark, ok := n.(*logical.Watermark)
	if !ok {
		return n
	}
	visible := n.Columns()
	if tables := logical.Tables(n); len(tables) == 1 && tables[0].LateRows != nil {
		watermark.Row = watermark.Input.Columns()
	}
	for _, table := range logical.Tables(n) {
		if !table.Info.Static {
			watermark.MaxAhead = max(watermark.MaxAhead, table.MaxAhead)
		}
	}
	input, recordTime := logical.Thread(watermark.Input, func(n logical.Node) (logical.Node, *logical.Column) {
		scan, ok := n.(*logical.Scan)
		if !ok || scan.Table.MaxAhead == 0 || scan.Table.Info.RecordTime == "" {
			return nil, nil
		}
		column := scan.Output[len(scan.Fields)+slices.Index(scan.Metadata, scan.Table.Info.RecordTime)]
		return logical.Added(n, "record_time", column.Ref())
	}, nil)
	if recordTime != nil {
		watermark.Input, watermark.RecordTime = input, recordTime.ID
	}
	return logical.Narrow(watermark, visible)
}
