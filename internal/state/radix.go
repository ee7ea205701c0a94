package state

import "math"

// pair is a value and the key that it is sorted by.
type pair struct {
	key   uint64
	value uint32
}

// sorter is a list of pairs with the room to sort it.
type sorter struct{ pairs, spare []pair }

func (s *sorter) sort() { s.sortBy(math.MaxUint64) }

// sortBy is a stable radix sort by some whole bytes of the keys. It skips those which all keys share.
func (s *sorter) sortBy(mask uint64) {
	var differing uint64
	for _, p := range s.pairs {
		differing |= (p.key ^ s.pairs[0].key) & mask
	}
	s.spare = grown(s.spare[:cap(s.spare)], len(s.pairs))[:len(s.pairs)]
	for shift := 0; differing>>shift != 0; shift += 8 {
		if uint8(differing>>shift) == 0 {
			continue
		}
		var places [256]uint32
		for _, p := range s.pairs {
			places[uint8(p.key>>shift)]++
		}
		countsToStarts(places[:])
		for _, p := range s.pairs {
			place := &places[uint8(p.key>>shift)]
			s.spare[*place] = p
			*place++
		}
		s.pairs, s.spare = s.spare, s.pairs
	}
}

func countsToStarts(counts []uint32) {
	var start uint32
	for i, count := range counts {
		counts[i], start = start, start+count
	}
}
