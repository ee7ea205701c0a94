package memory

import (
	"fmt"

	"github.com/mbatch-engine/mbatch/internal/fault"
)

// Class is that of the error for what does not fit in memory.
const Class = "UNABLE_TO_ACQUIRE_MEMORY"

// Reservation is the bytes that one holder has of a Pool. It is safe for concurrent use.
// A nil Reservation is refused nothing, and counts nothing.
type Reservation struct {
	pool     *Pool
	name     string
	canSpill bool
	pressure chan<- struct{}
	size     int64 // under the pool's mutex
}

// change sets the size to what resized makes of it, if that is forced or fits.
func (r *Reservation) change(force bool, resized func(size int64) int64) bool {
	if r == nil {
		return true
	}
	r.pool.mutex.Lock()
	defer r.pool.mutex.Unlock()
	size := max(resized(r.size), 0)
	if !force && !r.pool.fits(r, size) {
		return false
	}
	r.pool.resize(r, size)
	return true
}

// TryGrow adds bytes if the pool has them, and reports whether it did.
func (r *Reservation) TryGrow(bytes int64) bool {
	return r.change(false, func(size int64) int64 { return size + bytes })
}

// Grow is TryGrow for a holder that cannot go on without the bytes. Its error names the holder.
func (r *Reservation) Grow(bytes int64) error {
	if r.TryGrow(bytes) {
		return nil
	}
	return r.pool.Refusal(r.name, r.Size()+bytes)
}

// ForceGrow adds bytes whether or not the pool has them. It is for the least with which a holder makes progress.
func (r *Reservation) ForceGrow(bytes int64) {
	r.change(true, func(size int64) int64 { return size + bytes })
}

// Shrink gives bytes back.
func (r *Reservation) Shrink(bytes int64) { r.ForceGrow(-bytes) }

// TryResize sets the size if the pool has room for it, and reports whether it did. Under pressure it may refuse
// even the present size.
func (r *Reservation) TryResize(size int64) bool {
	return r.change(false, func(int64) int64 { return size })
}

// Resize sets the size whether or not the pool has room for it.
func (r *Reservation) Resize(size int64) { r.change(true, func(int64) int64 { return size }) }

// Size returns the bytes that are reserved.
func (r *Reservation) Size() int64 {
	if r == nil {
		return 0
	}
	r.pool.mutex.Lock()
	defer r.pool.mutex.Unlock()
	return r.size
}

// Allowance returns the largest size that would be granted now.
func (r *Reservation) Allowance() int64 {
	if r == nil {
		return DefaultLimit
	}
	r.pool.mutex.Lock()
	defer r.pool.mutex.Unlock()
	return max(r.pool.allowance(r), 0)
}

// Close gives everything back. It can be repeated.
func (r *Reservation) Close() { r.Resize(0) }

// smallValue is a size that no budget refuses.
const smallValue = 8 << 20

// CheckValue refuses something that has to be in memory whole, if even the empty pool could not hold it.
func (r *Reservation) CheckValue(what string, bytes int) error {
	if bytes <= smallValue || r == nil || int64(bytes) <= r.pool.capacity {
		return nil
	}
	return r.pool.Refusal(what+" of "+r.name, int64(bytes))
}

// LargestValue returns the most bytes that one expression may compute at once, outside any reservation.
func (p *Pool) LargestValue() int64 { return max(p.capacity/2, smallValue) }

// Refusal is the error for something that needs more memory at once than it can get.
func (p *Pool) Refusal(name string, bytes int64) *fault.Error {
	return fault.Data(Class, "%s needs %s of memory at once, which a budget of %s does not leave it", name, mebibytes(bytes), mebibytes(p.limit)).
		WithHint("Raise --memory, or make the values smaller.")
}

func mebibytes(bytes int64) string { return fmt.Sprintf("%d MiB", (bytes+1<<20-1)>>20) }
