package join

import (
	"math"

	"github.com/zeebo/xxh3"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
)

func (o *streamJoin) Rewrite(m *operator.Migration) error {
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
