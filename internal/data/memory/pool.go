// Package memory shares one budget among the operators, sources and sinks of all the queries of a process.
// Each holds a Reservation, which it grows before it takes memory. One that is refused spills, flushes or fails by name.
package memory

import (
	"slices"
	"sync"
)

// DefaultLimit is the limit of the Process pool.
const DefaultLimit = 2 << 30

// Process is the pool of the queries that are given no other.
var Process = NewPool(DefaultLimit)

// Pool is a budget. It has no shares: while there is room, whoever asks gets it. Once it is full, the largest
// reservations that can spill give way to the others. It is safe for concurrent use.
type Pool struct {
	limit    int64
	capacity int64

	mutex     sync.Mutex
	fixed     int64          // held by those that cannot spill
	reserved  int64          // held by all
	spillable []*Reservation // that are not empty
}

// NewPool returns a pool for a process that is to stay within limit bytes. Not all of that can be reserved: the
// program and the chunks in its queues take some, and a quarter of the rest is where garbage waits for the collector.
func NewPool(limit int64) *Pool {
	return &Pool{limit: limit, capacity: (limit - min(limit/4, 64<<20)) / 4 * 3}
}

// NewExactPool returns a pool of which all can be reserved.
func NewExactPool(capacity int64) *Pool { return &Pool{limit: capacity, capacity: capacity} }

// Limit returns the budget of the whole process.
func (p *Pool) Limit() int64 { return p.limit }

// Capacity returns how much can be reserved in all.
func (p *Pool) Capacity() int64 { return p.capacity }

// Reserved returns how much is reserved now.
func (p *Pool) Reserved() int64 {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.reserved
}

// Reserve returns an empty reservation for memory that is only given back when its holder chooses to, as a buffer is.
// Errors call the holder by name.
func (p *Pool) Reserve(name string) *Reservation { return &Reservation{pool: p, name: name} }

// ReserveSpillable returns an empty reservation whose holder spills when it is refused. The pool signals pressure,
// which needs room for one value, when the holder should ask again for what it has.
func (p *Pool) ReserveSpillable(name string, pressure chan<- struct{}) *Reservation {
	return &Reservation{pool: p, name: name, canSpill: true, pressure: pressure}
}

// allowance returns the most that r may hold. For one that can spill, that is the level to which all of its kind
// could be cut so that they fit. Any other may push them down to a quarter of the pool, so that no query stalls.
func (p *Pool) allowance(r *Reservation) int64 {
	if !r.canSpill {
		return p.capacity - (p.fixed - r.size) - min(p.reserved-p.fixed, p.capacity/4)
	}
	sizes := make([]int64, 0, len(p.spillable))
	for _, other := range p.spillable {
		if other != r {
			sizes = append(sizes, other.size)
		}
	}
	slices.Sort(sizes)
	room := max(p.capacity-p.fixed, p.capacity/4)
	for len(sizes) > 0 && sizes[0] < room/int64(len(sizes)+1) {
		room, sizes = room-sizes[0], sizes[1:]
	}
	return room / int64(len(sizes)+1)
}

// fits reports whether r may hold size bytes.
func (p *Pool) fits(r *Reservation, size int64) bool {
	return p.reserved-r.size+size <= p.capacity || size <= p.allowance(r)
}

// resize sets the size of r. If growth overfills the pool, it presses the largest holder that can spill.
func (p *Pool) resize(r *Reservation, size int64) {
	if r.canSpill && r.size == 0 && size > 0 {
		p.spillable = append(p.spillable, r)
	} else if r.canSpill && r.size > 0 && size == 0 {
		p.spillable = slices.DeleteFunc(p.spillable, func(other *Reservation) bool { return other == r })
	}
	growth := size - r.size
	if r.size, p.reserved = size, p.reserved+growth; !r.canSpill {
		p.fixed += growth
	}
	if growth == 0 || p.reserved <= p.capacity || len(p.spillable) == 0 {
		return
	}
	largest := p.spillable[0]
	for _, other := range p.spillable {
		if other.size > largest.size {
			largest = other
		}
	}
	if largest != r {
		select {
		case largest.pressure <- struct{}{}:
		default:
		}
	}
}
