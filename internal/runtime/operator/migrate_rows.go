package operator

import (
	"encoding/binary"
	"math"

	"github.com/zeebo/xxh3"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/agg"
	"github.com/mbatch-engine/mbatch/internal/state"
)

func (o *top) migrate(m *Migration, tables []Inheritance) {
	if m.Rows[0].IsIdentity() {
		return
	}
	recode := func(dst, list []byte) []byte {
		for len(list) > 0 {
			var stored []byte
			_, list = state.CutBytes(list)
			stored, list = state.CutBytes(list)
			row, _ := m.Rows[0].Decode(stored)
			dst = state.AppendBytes(state.AppendBytes(dst, o.appendOrdering(nil, row, 0)), row.Encode(nil, 0))
		}
		return dst
	}
	tables[0].Values[0].Recode, tables[0].Values[1].Recode = recode, recode
}

func (o *rank) migrate(m *Migration, tables []Inheritance) {
	if recode := recoder(m.Rows[0]); recode != nil {
		tables[0].Values[1].Recode = func(dst, list []byte) []byte {
			for len(list) > 0 {
				var row []byte
				row, list = state.CutBytes(list)
				dst = state.AppendBytes(dst, recode(nil, row))
			}
			return dst
		}
	}
}

func (o *rank) rewrite(m *Migration) error {
	if m.Rows[0].IsIdentity() {
		return nil
	}
	recode := func(dst, item []byte) []byte {
		stored := payloadOf(item)
		row, _ := m.Rows[0].Decode(stored)
		dst = append(o.appendOrdering(dst, row, 0), item[len(item)-4-len(stored)-tieBreakerSize:][:tieBreakerSize]...)
		return binary.BigEndian.AppendUint32(row.Encode(dst, 0), uint32(len(dst)))
	}
	return o.partitions.VisitAll(func(ids []uint32) error {
		for _, id := range ids {
			o.rows.Rewrite(o.partitions.OwnerOf(id), recode)
		}
		return nil
	})
}

// Accumulator returns the method that makes the accumulators of an aggregate call.
func (c *OverCall) Accumulator() func(*agg.Call) agg.Accumulator {
	if c.Start.Unbounded {
		return (*agg.Call).New
	}
	return (*agg.Call).NewRetracting
}

func (o *over) migrate(m *Migration, tables []Inheritance) {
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

func (o *streamJoin) rewrite(m *Migration) error {
	for side, own := range o.sides {
		if m.Rows[side].IsIdentity() {
			continue
		}
		err := own.table().VisitAll(func(keys []uint32) error {
			for _, key := range keys {
				own.reshape(key, m.Rows[side])
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// reshape stores the rows of a key again, with other columns. Rows that become equal add up where a delete must find them.
func (s *storedSide) reshape(key uint32, columns *vec.Reshape) {
	var rows []storedRow
	s.scan(key, math.MinInt64, math.MaxInt64, func(_ rowRef, stored storedRow) bool {
		values, _ := columns.Decode(stored.values())
		r := encodeRow(nil, values.Columns, 0)
		r.setCopies(stored.copies())
		r.setMatches(stored.matches())
		if r.setOrder(stored.order()); s.Order == ByValue {
			r.setOrder(int64(xxh3.Hash(r.values())))
		}
		rows = append(rows, r)
		return true
	})
	s.dropThrough(key, math.MaxInt64)
	s.heads.At[key].last = math.MinInt64
	for _, r := range rows {
		if s.Order == ByValue {
			if at, found := s.equal(key, r); found {
				same := s.editRow(at)
				same.setCopies(same.copies() + r.copies())
				continue
			}
		}
		s.insert(key, r)
	}
}
