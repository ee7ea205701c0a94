package vec

import "math/bits"

// Bitmap is a set of row numbers. Bits past its end are clear, so appending a value never has to touch it.
type Bitmap []uint64

// Get reports whether bit i is set.
func (b Bitmap) Get(i int) bool { return i>>6 < len(b) && b[i>>6]&(1<<(i&63)) != 0 }

// Set sets bit i.
func (b *Bitmap) Set(i int) {
	for len(*b) <= i>>6 {
		*b = append(*b, 0)
	}
	(*b)[i>>6] |= 1 << (i & 63)
}

// Clear clears bit i.
func (b Bitmap) Clear(i int) {
	if i>>6 < len(b) {
		b[i>>6] &^= 1 << (i & 63)
	}
}

// Or sets the bits that are set in other.
func (b *Bitmap) Or(other Bitmap) {
	shared := min(len(*b), len(other))
	for i, word := range other[:shared] {
		(*b)[i] |= word
	}
	*b = append(*b, other[shared:]...)
}

// Truncate clears the bits from n on.
func (b *Bitmap) Truncate(n int) {
	words := *b
	if n>>6 < len(words) {
		words = words[:n>>6+1]
		words[n>>6] &= 1<<(n&63) - 1
	}
	for len(words) > 0 && words[len(words)-1] == 0 {
		words = words[:len(words)-1]
	}
	*b = words
}

// Count returns the number of set bits.
func (b Bitmap) Count() int {
	count := 0
	for _, word := range b {
		count += bits.OnesCount64(word)
	}
	return count
}

// orRange sets bit at+i for each set bit from+i of other below to.
func (b *Bitmap) orRange(at int, other Bitmap, from, to int) {
	for i := from; i < min(to, len(other)<<6); i++ {
		if other.Get(i) {
			b.Set(at + i - from)
		}
	}
}
