package stream

import (
	"time"
)

// rateLimiter holds a query's paced sources, together, to its highest rate. A budget alone bounds no rate when reads come
// sooner than it assumes, as they do back to back.
type rateLimiter struct {
	rate float64 // offsets a second, or 0 for no bound
	next time.Time
}

// after counts the offsets of a read that began at start, and returns the time before which no other may begin.
func (p *rateLimiter) after(start time.Time, offsets int64) time.Time {
	if p.rate == 0 {
		return start
	}
	if start.After(p.next) { // a quiet time is not saved up
		p.next = start
	}
	p.next = p.next.Add(time.Duration(float64(offsets) / p.rate * float64(time.Second)))
	return p.next
}
