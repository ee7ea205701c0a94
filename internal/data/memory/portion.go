package memory

// portionStep is the unit in which a Portion grows, so that most changes of its size do not lock the pool.
const portionStep = 64 << 10

// Portion is what one buffer has of a Reservation that several share. Its holder guards it.
// The zero Portion is refused nothing.
type Portion struct {
	Of   *Reservation
	size int64
}

func steps(bytes int64) int64 { return (bytes + portionStep - 1) / portionStep * portionStep }

// TryHold grows the portion to at least bytes if the pool has them, and reports whether it is that large.
func (p *Portion) TryHold(bytes int64) bool {
	if bytes = steps(bytes); bytes > p.size && p.Of.TryGrow(bytes-p.size) {
		p.size = bytes
	}
	return bytes <= p.size
}

// Resize makes the portion fit bytes, whether or not the pool has them.
func (p *Portion) Resize(bytes int64) {
	if bytes = steps(bytes); bytes != p.size {
		p.Of.ForceGrow(bytes - p.size)
		p.size = bytes
	}
}
