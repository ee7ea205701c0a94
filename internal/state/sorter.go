package state

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"runtime"
	"slices"
	"unsafe"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

const (
	// sortSegment is the size of the pieces in which a Sorter holds its records, and in which it reserves memory.
	sortSegment = 256 << 10
	// leastSortRun is held whatever the pool says, so that runs are not too many.
	leastSortRun = 1 << 20
	// sortMergeWidth is how many runs of one generation are merged, which bounds the files and buffers of a merge.
	sortMergeWidth = 64
)

// Sorter orders records by their keys, and equal keys as they came. No key may be the start of another.
// What the pool refuses goes to sorted runs on disk, which are merged at the end. It serves one goroutine.
type Sorter struct {
	Space
	// Keep, unless it is negative, is how many of the first records are wanted.
	Keep int64

	segments [][]byte // of records: a key and a value, each after its length
	current  int      // the segment being filled; those after it are empty
	size     int      // of all segments
	entries  []sortEntry
	longKeys bool   // some key has more bytes than its prefix
	cutoff   []byte // a key from which on no record is wanted, or nil
	runs     []*sortRun

	count, bytes int64 // of all records that were added
}

// keyPrefix is the first bytes of a key, which decide most comparisons without a cache miss.
type keyPrefix struct{ high, low uint64 }

const keyPrefixSize = 16

func prefixOf(key []byte) keyPrefix {
	var padded [keyPrefixSize]byte
	copy(padded[:], key)
	return keyPrefix{binary.BigEndian.Uint64(padded[:]), binary.BigEndian.Uint64(padded[8:])}
}

func (p keyPrefix) compare(other keyPrefix) int {
	if p.high != other.high {
		return cmp.Compare(p.high, other.high)
	}
	return cmp.Compare(p.low, other.low)
}

type sortEntry struct {
	keyPrefix
	place
}

// NewSorter returns a sorter that wants all its records.
func NewSorter(space Space) *Sorter { return &Sorter{Space: space, Keep: -1} }

// Wants reports whether a record with the key could be among the first Keep.
func (s *Sorter) Wants(key []byte) bool { return s.cutoff == nil || bytes.Compare(key, s.cutoff) < 0 }

// Add takes a copy of a record.
func (s *Sorter) Add(key, value []byte) error {
	need := len(key) + len(value) + 2*binary.MaxVarintLen32
	if !s.hasRoom(need) || len(s.entries) == cap(s.entries) {
		if err := s.makeRoom(need); err != nil {
			return err
		}
	}
	segment := &s.segments[s.current]
	s.entries = append(s.entries, sortEntry{prefixOf(key), place{uint32(s.current), uint32(len(*segment))}})
	*segment = AppendBytes(AppendBytes(*segment, key), value)
	s.longKeys, s.count, s.bytes = s.longKeys || len(key) > keyPrefixSize, s.count+1, s.bytes+int64(len(key)+len(value))
	if s.Keep >= 0 && int64(len(s.entries)-vec.ChunkRows)/2 > s.Keep {
		return s.dropUnwanted()
	}
	return nil
}

func (s *Sorter) hasRoom(need int) bool {
	return s.current < len(s.segments) && cap(s.segments[s.current])-len(s.segments[s.current]) >= need
}

func (s *Sorter) held() int64 { return int64(s.size + cap(s.entries)*int(unsafe.Sizeof(sortEntry{}))) }

// makeRoom finds room for one record. If the pool has none, it spills and uses the same memory again.
func (s *Sorter) makeRoom(need int) error {
	if err := s.Memory.CheckValue("one row", need); err != nil {
		return err
	}
	for !s.hasRoom(need) && s.current < len(s.segments) {
		s.current++
	}
	var segment, entries int
	if !s.hasRoom(need) {
		segment = max(need, min(max(s.size, 1<<10), sortSegment))
	}
	if len(s.entries) == cap(s.entries) {
		entries = max(cap(s.entries)/2*3, 64)
	}
	growth := int64(segment + entries*int(unsafe.Sizeof(sortEntry{})))
	if growth > 0 && !s.Memory.TryResize(s.held()+growth) && len(s.entries) > 0 && s.held() > leastSortRun {
		if err := s.spill(); err != nil {
			return err
		}
		return s.makeRoom(need)
	}
	if segment > 0 {
		s.segments, s.size = append(s.segments, make([]byte, 0, segment)), s.size+segment
	}
	if entries > 0 {
		s.entries = append(make([]sortEntry, 0, entries), s.entries...)
	}
	s.Memory.Resize(s.held())
	return nil
}

// SpillToFit spills if the pool wants memory back.
func (s *Sorter) SpillToFit() error {
	if s.held() <= leastSortRun || s.Memory.TryResize(s.held()) {
		return nil
	}
	return s.spill()
}

func (s *Sorter) record(e sortEntry) (key, value []byte) {
	key, rest := CutBytes(s.segments[e.segment][e.offset:])
	value, _ = CutBytes(rest)
	return key, value
}

// eachResident visits the wanted records that are in memory, in order.
func (s *Sorter) eachResident(visit func(key, value []byte) error) error {
	slices.SortFunc(s.entries, func(a, b sortEntry) int {
		order := a.compare(b.keyPrefix)
		if order == 0 && s.longKeys {
			first, _ := s.record(a)
			second, _ := s.record(b)
			order = bytes.Compare(first, second)
		}
		if order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(a.segment, b.segment), cmp.Compare(a.offset, b.offset))
	})
	if s.Keep >= 0 && int64(len(s.entries)) > s.Keep {
		key, _ := s.record(s.entries[max(s.Keep-1, 0)])
		s.entries, s.cutoff = s.entries[:s.Keep], slices.Clone(key)
	}
	for batch := range slices.Chunk(s.entries, probeBatch) {
		var sum byte
		for _, e := range batch { // so that the cache misses overlap
			sum += s.segments[e.segment][e.offset]
		}
		runtime.KeepAlive(sum)
		for _, e := range batch {
			if err := visit(s.record(e)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Sorter) dropUnwanted() error {
	best := NewSorter(Space{})
	err := s.eachResident(best.Add)
	s.segments, s.current, s.size, s.entries = best.segments, best.current, best.size, best.entries
	s.Memory.Resize(s.held())
	return err
}

// spill moves the records in memory to a run. It keeps their room if the pool lets it.
func (s *Sorter) spill() error {
	if err := s.addRun(0, s.eachResident); err != nil {
		return err
	}
	for i := range s.segments {
		s.segments[i] = s.segments[i][:0]
	}
	if s.entries, s.current = s.entries[:0], 0; !s.Memory.TryResize(s.held()) {
		s.release()
	}
	for first := len(s.runs) - sortMergeWidth; first >= 0; first = len(s.runs) - sortMergeWidth {
		inputs := s.runs[first:]
		if inputs[0].generation != inputs[len(inputs)-1].generation {
			break
		}
		s.release()
		merged := func(visit func(key, value []byte) error) error { return mergeSortRuns(inputs, s.Keep, visit) }
		if err := s.addRun(inputs[0].generation+1, merged); err != nil {
			return err
		}
		for _, r := range inputs {
			r.close()
		}
		s.runs = slices.Delete(s.runs, first, first+sortMergeWidth)
	}
	return nil
}

func (s *Sorter) release() {
	s.segments, s.entries, s.current, s.size = nil, nil, 0, 0
	s.Memory.Close()
}

// Drain visits the records in order, and leaves the sorter empty. A record is valid during its call.
func (s *Sorter) Drain(visit func(key, value []byte) error) error {
	defer s.Close()
	if len(s.runs) == 0 {
		return s.eachResident(visit)
	}
	if err := s.addRun(0, s.eachResident); err != nil {
		return err
	}
	s.release()
	s.Memory.Resize(int64(len(s.runs)) * transferSize)
	return mergeSortRuns(s.runs, s.Keep, visit)
}

// Close empties the sorter, and gives back its memory and files.
func (s *Sorter) Close() {
	for _, r := range s.runs {
		r.close()
	}
	s.Memory.Close()
	*s = Sorter{Space: s.Space, Keep: s.Keep}
}
