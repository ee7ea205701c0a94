package window

import (
	"github.com/mbatch-engine/mbatch/internal/function/agg"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/state"
)

func (o *over) Migrate(m *operator.Migration, tables []operator.Inheritance) {
	const own = 2 // columns before the accumulators
	moves := state.InPlace(own)
	if !m.Rows[0].IsIdentity() {
		moves[1].Recode = func(dst, rows []byte) []byte {
			for len(rows) > 0 {
				dst, rows = m.Rows[0].Recode(dst, rows)
				dst, rows = append(dst, 0), rows[1:]
			}
			return dst
		}
	}
	for _, stored := range m.Calls {
		if stored.Aggregate == nil {
			continue
		}
		move := state.Move{To: -1}
		if stored.To >= 0 {
			call := &o.Calls[stored.To]
			move.To = own
			for _, before := range o.Calls[:stored.To] {
				if before.Aggregate != nil {
					move.To++
				}
			}
			move.Recode, _ = agg.Widening(stored.Aggregate, call.Aggregate, call.Accumulator())
		}
		moves = append(moves, move)
	}
	tables[0].Values = moves
}
