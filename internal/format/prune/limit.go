package prune

import "sync/atomic"

// Limit ends a Read once the splits that it has yielded have given enough rows. Those are all decoded whole,
// so the first rows in the source's order are the same as without it.
type Limit struct {
	wanted int64
	rows   atomic.Int64
}

// NewLimit returns nil, which limits nothing, for 0.
func NewLimit(rows int64) *Limit {
	if rows <= 0 {
		return nil
	}
	return &Limit{wanted: rows}
}

// Count notes rows that a split has given.
func (l *Limit) Count(rows int) {
	if l != nil {
		l.rows.Add(int64(rows))
	}
}

// Reached reports whether no further split is needed.
func (l *Limit) Reached() bool { return l != nil && l.rows.Load() >= l.wanted }
