package state

import "math/bits"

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
