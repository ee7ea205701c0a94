package state

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
)

const (
	// runBlockSize is the size from which a block ends: what a look-up reads, unless the index has to be sparser.
	runBlockSize = 2 << 10
	// timersInList bounds the memory in which expiries are sorted.
	timersInList = 1 << 15
	// mergeWidth is how many runs of about one size are merged, and what "about" means, as a factor.
	mergeWidth = 8
)

// runWriter makes a run of records that it is given in order.
type runWriter struct {
	*run
	most      int // records
	blockSize int
	block     []byte
	hashes    []uint64 // of the block
	lastOrder uint32
	expiries  sorter
}

// newRunWriter starts a run of at most the given records, and about the given bytes.
func (b *Budget) newRunWriter(records int, bytes int64) (*runWriter, error) {
	file, err := newScratch(b.Folder)
	if err != nil {
		return nil, err
	}
	mostBlocks := max(int64(b.limit)/512, 1024)
	return &runWriter{
		run:  &run{scratch: file, filter: newFilter(records, b.limit/2)},
		most: records, blockSize: int(max(runBlockSize, bytes/mostBlocks)),
	}, nil
}

func (w *runWriter) write(hash uint64, record []byte, flags entry) error {
	order, number := orderOf(hash), uint32(w.records)
	if len(w.block) >= w.blockSize && order != w.lastOrder {
		if err := w.endBlock(); err != nil {
			return err
		}
	}
	if len(w.block) == 0 {
		w.orders, w.firsts = append(w.orders, order), append(w.firsts, number)
	}
	w.block = AppendBytes(binary.LittleEndian.AppendUint64(w.block, hash), record)
	w.records, w.lastOrder = w.records+1, order
	w.hashes = append(w.hashes, hash)
	w.live.add(number, w.most)
	if flags&entryTouched != 0 {
		w.touched.add(number, w.most)
	}
	if flags&entryPending != 0 {
		w.pending.add(number, w.most)
	}
	if record[0] != recordExpiring {
		return nil
	}
	_, rest := CutBytes(record[recordKey:])
	// With the sign flipped, times sort as unsigned numbers.
	w.expiries.pairs = append(w.expiries.pairs, pair{binary.LittleEndian.Uint64(rest) ^ 1<<63, number})
	if len(w.expiries.pairs) < timersInList {
		return nil
	}
	return w.endTimerList()
}

func (w *runWriter) endBlock() error {
	at, err := w.add(w.block)
	w.filter.add(w.hashes)
	w.blocks, w.block, w.hashes = append(w.blocks, at), w.block[:0], w.hashes[:0]
	return err
}

func (w *runWriter) endTimerList() error {
	if len(w.expiries.pairs) == 0 {
		return nil
	}
	w.expiries.sort()
	pairs := w.expiries.pairs
	w.timers = append(w.timers, timerList{offset: w.size, size: len(pairs), next: int64(pairs[0].key ^ 1<<63)})
	w.expiries.pairs = pairs[:0]
	block := make([]byte, 0, timersInBlock*timerSize)
	for timers := range slices.Chunk(pairs, timersInBlock) {
		block = block[:0]
		for _, timer := range timers {
			block = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(block, timer.key^1<<63), timer.value)
		}
		if _, err := w.add(block); err != nil {
			return err
		}
	}
	return nil
}

// addRun gives the table the run that fill writes.
func (t *Table) addRun(records int, bytes int64, fill func(*runWriter) error) error {
	w, err := t.budget.newRunWriter(records, bytes)
	if err != nil {
		return err
	}
	t.runs = append(t.runs, w.run) // at once, so that it is closed whatever happens
	if err := fill(w); err != nil {
		return err
	}
	return cmp.Or(w.endBlock(), w.endTimerList(), w.finish())
}

func (t *Table) dropRuns() {
	for _, r := range t.runs {
		r.close()
	}
	t.runs = nil
}

// dropEmptyRuns closes the runs that hold nothing any more.
func (t *Table) dropEmptyRuns() {
	t.runs = slices.DeleteFunc(t.runs, func(r *run) bool {
		if r.live.count == 0 {
			r.close()
		}
		return r.live.count == 0
	})
}

// compact keeps the number of runs logarithmic in the entries, and their files within four times what is live.
func (t *Table) compact() error {
	for {
		t.dropEmptyRuns()
		inputs := t.runsToMerge()
		if len(inputs) == 0 {
			return nil
		}
		if err := t.merge(slices.Clone(inputs)); err != nil {
			return err
		}
	}
}

func (t *Table) runsToMerge() []*run {
	slices.SortFunc(t.runs, func(a, b *run) int { return a.live.count - b.live.count })
	for i, r := range t.runs {
		if tier := t.runs[i:]; len(tier) >= mergeWidth {
			if largest := tier[mergeWidth-1].live.count; largest <= mergeWidth*r.live.count && largest < math.MaxInt32/mergeWidth {
				return tier[:mergeWidth]
			}
		}
		if r.live.count < r.records/4 && r.pending.count == 0 { // a visit is about to empty it further
			return t.runs[i : i+1]
		}
	}
	return nil
}

// merge moves the live records of runs to a new one.
func (t *Table) merge(inputs []*run) error {
	var cursors []*cursor
	var records int
	var bytes int64
	for _, r := range inputs {
		r.filter = filter{} // makes room for the new one
		records, bytes = records+r.live.count, bytes+r.size/int64(r.records)*int64(r.live.count)
		first, _ := r.live.next(0)
		cursors = append(cursors, &cursor{})
		if err := cursors[len(cursors)-1].seek(r, first); err != nil {
			return err
		}
	}
	return t.addRun(records, bytes, func(w *runWriter) error {
		for len(cursors) > 0 {
			least := uint64(math.MaxUint64)
			for i, c := range cursors {
				least = min(least, uint64(orderOf(c.hash))<<32|uint64(i))
			}
			place := int(uint32(least))
			c := cursors[place]
			if err := w.write(c.hash, c.record, c.run.take(c.number)); err != nil {
				return err
			}
			if next, ok := c.run.live.next(c.number); !ok {
				cursors = slices.Delete(cursors, place, place+1)
			} else if err := c.seek(c.run, next); err != nil {
				return err
			}
		}
		return nil
	})
}
