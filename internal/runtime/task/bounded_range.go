package task

import "github.com/mbatch-engine/mbatch/offsets"

// BoundedRange is the ranges of several steps of one source, as one step.
type BoundedRange struct {
	offsets.Step
	places map[string]int // in Ranges, by partition
}

func (s *BoundedRange) Extend(next offsets.Step) {
	if s.places == nil {
		s.places = map[string]int{}
	}
	for _, r := range next.Ranges {
		place, known := s.places[r.Partition]
		switch {
		case !known:
			s.places[r.Partition], s.Ranges = len(s.Ranges), append(s.Ranges, r)
		case s.Ranges[place].From == s.Ranges[place].To || r.From < s.Ranges[place].To:
			s.Ranges[place] = r // nothing was read yet, or the partition starts over
		default:
			s.Ranges[place].To, s.Ranges[place].Lag = r.To, r.Lag
		}
	}
}
