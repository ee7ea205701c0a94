package state

import "math/bits"

// filterBits is a filter's size for each key while memory allows. About one absent key in 300 then passes.
const filterBits = 14

// filter is a Bloom filter that keeps a key's eight bits within one cache line. Its lines are in the order of a run,
// so it is built front to back, and shrinks by joining neighbours.
type filter []filterLine

type filterLine [4]uint64

const filterLineSize = 32

func newFilter(keys, mostBytes int) filter {
	lines := max(1, min(keys*filterBits/8, mostBytes)/filterLineSize)
	spare := max(0, bits.Len(uint(lines))-5) // low bits are left zero, so that it can be halved exactly
	return make(filter, lines>>spare<<spare)
}

func (f filter) line(hash uint64) *filterLine { return &f[uint64(orderOf(hash))*uint64(len(f))>>32] }

// filterMask returns the two bits that a key has in each word of its line.
func filterMask(hash uint64) (a, b, c, d uint64) {
	h := hash * 0x9e3779b97f4a7c15
	return 1<<(h>>58) | 1<<(h>>52&63), 1<<(h>>46&63) | 1<<(h>>40&63), 1<<(h>>34&63) | 1<<(h>>28&63), 1<<(h>>22&63) | 1<<(h>>16&63)
}

func (f filter) add(hash uint64) {
	a, b, c, d := filterMask(hash)
	line := f.line(hash)
	line[0], line[1], line[2], line[3] = line[0]|a, line[1]|b, line[2]|c, line[3]|d
}

func (f filter) mayHold(hash uint64) bool {
	a, b, c, d := filterMask(hash)
	line := f.line(hash)
	return a&^line[0]|b&^line[1]|c&^line[2]|d&^line[3] == 0
}

// halved returns a filter of half the size that passes all that f does.
func (f filter) halved() filter {
	half := make(filter, max(1, len(f)/2))
	for i, line := range f {
		// A line of an odd number of them may straddle two of the new ones.
		for _, to := range [2]int{i * len(half) / len(f), ((i+1)*len(half) - 1) / len(f)} {
			for word := range line {
				half[to][word] |= line[word]
			}
		}
	}
	return half
}

// bitset is a set of a run's records, by their numbers.
type bitset struct {
	words []uint64
	count int
	first int // no word before this one has a bit
}

func (s *bitset) has(i uint32) bool { return int(i>>6) < len(s.words) && s.words[i>>6]>>(i&63)&1 != 0 }

// add adds a record, which is not in the set, of a run that has at most n.
func (s *bitset) add(i uint32, n int) {
	if s.words == nil {
		s.words, s.first = make([]uint64, (n+63)/64), int(i>>6)
	}
	s.words[i>>6] |= 1 << (i & 63)
	s.count, s.first = s.count+1, min(s.first, int(i>>6))
}

// remove reports whether the record was in the set.
func (s *bitset) remove(i uint32) bool {
	if !s.has(i) {
		return false
	}
	s.words[i>>6] &^= 1 << (i & 63)
	for s.count--; s.count > 0 && s.words[s.first] == 0; {
		s.first++
	}
	return true
}

// next returns the first member from i on.
func (s *bitset) next(i uint32) (uint32, bool) {
	i = max(i, uint32(s.first)<<6)
	for at := int(i >> 6); s.count > 0 && at < len(s.words); at, i = at+1, 0 {
		if word := s.words[at] >> (i & 63) << (i & 63); word != 0 {
			return uint32(at<<6 + bits.TrailingZeros64(word)), true
		}
	}
	return 0, false
}

func (s *bitset) clone() bitset { return bitset{append([]uint64(nil), s.words...), s.count, s.first} }
