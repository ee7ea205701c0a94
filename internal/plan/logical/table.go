package logical

import (
	"slices"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// Table is a source with its declared columns. A query reads a table once, however many scans it has.
type Table struct {
	Name   string // "" for one made in Go
	Source connector.Source
	Info   connector.SourceInfo
	Fields []types.Field // the columns of the data, without metadata and computed columns
	// DeadLetter, if set, takes the records that cannot be read.
	DeadLetter *DeadLetter
	// RefreshInterval, if not 0, is how often a static table is read again while a stream is joined to it.
	RefreshInterval time.Duration
	TimeOptions

	Declared map[expr.ColumnID]string // the name in the data of each stored column, however it is got from there
}

// TimeOptions is what a table says of its event time, beyond the watermark's delay.
type TimeOptions struct {
	// MaxAhead, if not 0, is how far an event time may be past the clock and its record's own time, and still move the watermark.
	MaxAhead time.Duration
	// IdleTimeout, if not 0, is how long the table may be without data before it stops holding the watermark back.
	IdleTimeout time.Duration
	// AdvanceWhenIdle lets the watermark follow the clock once the table is idle.
	AdvanceWhenIdle bool
	// LateRows, if set, takes the table's rows that an operator drops for being late.
	LateRows *Target
}

// Tables returns the tables that n scans, each once.
func Tables(n Node) (tables []*Table) {
	Contains(n, func(n Node) bool {
		if scan, ok := n.(*Scan); ok && !slices.Contains(tables, scan.Table) {
			tables = append(tables, scan.Table)
		}
		return false
	})
	return tables
}

// ScansOf returns how often n scans a table.
func ScansOf(n Node, table *Table) (scans int) {
	Contains(n, func(n Node) bool {
		if scan, ok := n.(*Scan); ok && scan.Table == table {
			scans++
		}
		return false
	})
	return scans
}

// RefreshInterval returns how often the static tables of n are to be read again, or 0 for never.
func RefreshInterval(n Node) (shortest time.Duration) {
	for _, table := range Tables(n) {
		if every := table.RefreshInterval; every > 0 && (shortest == 0 || every < shortest) {
			shortest = every
		}
	}
	return shortest
}
