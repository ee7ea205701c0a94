package state

import (
	"math/bits"
	"runtime"
	"slices"
)

// filterBits is a filter's size for each key while memory allows. About one absent key in 300 then passes.
const filterBits = 14

// filter is a Bloom filter that keeps a key's eight bits within one cache line, and shrinks by joining neighbours.
type filter struct {
	lines []filterLine
	// shift chooses the bits of a hash that its line goes by. With orderShift, a run fills the lines one after another,
	// which spares a cache miss for each key. But that is only for a run that is known to cover all of the order.
	shift uint8
}

type filterLine [4]uint64

const filterLineSize = 32

func newFilter(keys, mostBytes int) filter {
	lines := max(1, min(keys*filterBits/8, mostBytes)/filterLineSize)
	spare := max(0, bits.Len(uint(lines))-5) // low bits are left zero, so that it can be halved exactly
	return filter{lines: allocate[filterLine](lines >> spare << spare)}
}

func (f filter) line(hash uint64) *filterLine {
	return &f.lines[uint64(uint32(hash>>(f.shift&63)))*uint64(len(f.lines))>>32]
}

// filterMask returns the two bits that a key has in each word of its line.
func filterMask(hash uint64) (a, b, c, d uint64) {
	h := hash * 0x9e3779b97f4a7c15
	return 1<<(h>>58) | 1<<(h>>52&63), 1<<(h>>46&63) | 1<<(h>>40&63),
		1<<(h>>34&63) | 1<<(h>>28&63), 1<<(h>>22&63) | 1<<(h>>16&63)
}

// add takes a batch of hashes, so that their cache misses overlap.
func (f filter) add(hashes []uint64) {
	var sum uint64
	for _, hash := range hashes {
		sum += f.line(hash)[0]
	}
	runtime.KeepAlive(sum)
	for _, hash := range hashes {
		a, b, c, d := filterMask(hash)
		line := f.line(hash)
		line[0], line[1], line[2], line[3] = line[0]|a, line[1]|b, line[2]|c, line[3]|d
	}
}

// sift takes keys by their hashes, and appends to likely those that the filter may hold, by their order.
func (f filter) sift(keys, likely []pair) []pair {
	// The lines are copied first, in a loop so short that many cache misses overlap.
	var lines [probeBatch]filterLine
	for batch := range slices.Chunk(keys, probeBatch) {
		for i, key := range batch {
			lines[i] = *f.line(key.key)
		}
		for i, key := range batch {
			a, b, c, d := filterMask(key.key)
			if line := &lines[i]; a&^line[0]|b&^line[1]|c&^line[2]|d&^line[3] == 0 {
				likely = append(likely, pair{uint64(orderOf(key.key)), key.value})
			}
		}
	}
	return likely
}

// halved returns a filter of half the size that passes all that f does.
func (f filter) halved() filter {
	half := make([]filterLine, max(1, len(f.lines)/2))
	for i, line := range f.lines {
		// A line of an odd number of them may straddle two of the new ones.
		for _, to := range [2]int{i * len(half) / len(f.lines), ((i+1)*len(half) - 1) / len(f.lines)} {
			for word := range line {
				half[to][word] |= line[word]
			}
		}
	}
	return filter{half, f.shift}
}
