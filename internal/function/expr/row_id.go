package expr

import (
	"sync/atomic"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

var lastRowID atomic.Int64

// NewRowIDs returns the first of n consecutive ids that no other row of the process has. They are never stored.
func NewRowIDs(n int) int64 { return lastRowID.Add(int64(n)) - int64(n) }

// RowID returns the id of each row. Straight after a scan, that is the same for all scans of the table.
func RowID(ofScan bool) *Expr {
	e := NewCall("row_id", types.BigInt, nil, func(in *Rows, _ []*Expr) (*vec.Vector, error) {
		first, out := in.Clock.FirstRow, in.New(types.BigInt)
		if !ofScan {
			first = NewRowIDs(in.Len)
		}
		ids := vec.Extend[int64](out, in.Len)
		for i := range ids {
			ids[i] = first + int64(i)
		}
		return out, nil
	})
	e.Volatile, e.traits = true, Random
	return e
}
