package operator

import "github.com/mbatch-engine/mbatch/internal/state"

// Lifetime bounds state that nothing else evicts: an entry goes a fixed time, by the epochs' clock, after it was written.
type Lifetime struct {
	Span    int64 // in microseconds, or 0 for ever
	checked int64 // the epoch's time at the last expire
}

// Renew starts the lifetime of a touched entry.
func (l *Lifetime) Renew(table *state.Table, id uint32, now int64) {
	table.SetExpiry(id, min(now, state.Never-1-l.Span)+l.Span)
}

// Expire deletes the entries whose time is up, once in each epoch, and reports whether it looked.
// It comes before the epoch's rows, so that none meets an entry that has outlived its time.
func (l *Lifetime) Expire(table *state.Table, now int64) (bool, error) {
	if l.Span == 0 || now == l.checked {
		return false, nil
	}
	if l.checked == 0 { // entries that were stored before there was a lifetime get one now
		err := table.VisitAll(func(ids []uint32) error {
			for _, id := range ids {
				if table.Expiry(id) == state.Never {
					table.Touch(id)
					l.Renew(table, id, now)
				}
			}
			return nil
		})
		if err != nil {
			return false, err
		}
	}
	l.checked = now
	return true, table.Evict(now, nil)
}
