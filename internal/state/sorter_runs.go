package state

import (
	"bytes"
	"cmp"
	"container/heap"
)

// sortRun is a file of a Sorter's records, in order.
type sortRun struct {
	*scratch
	blocks     []extent
	generation int // how many merges its records have been through
}

// addRun writes the records that each shows, which are in order.
func (s *Sorter) addRun(generation int, each func(visit func(key, value []byte) error) error) error {
	file, err := newScratch(s.Folder)
	if err != nil {
		return err
	}
	r := &sortRun{scratch: file, generation: generation}
	s.runs = append(s.runs, r) // at once, so that it is closed whatever happens
	var block []byte
	endBlock := func() error {
		at, err := file.add(block)
		r.blocks, block = append(r.blocks, at), block[:0]
		return err
	}
	err = each(func(key, value []byte) error {
		if block = AppendBytes(AppendBytes(block, key), value); len(block) < transferSize {
			return nil
		}
		return endBlock()
	})
	if err == nil && len(block) > 0 {
		err = endBlock()
	}
	return cmp.Or(err, file.finish())
}

// sortCursor reads a run.
type sortCursor struct {
	keyPrefix
	key, value []byte // of the record at hand
	age        int    // the run's place, which breaks ties

	window
	file   *scratch
	blocks []extent // that are not read yet
	rest   []byte   // of the block at hand
}

func (c *sortCursor) advance() (more bool, err error) {
	if len(c.rest) == 0 {
		if len(c.blocks) == 0 {
			return false, nil
		}
		if c.rest, err = c.read(c.file, c.blocks[0]); err != nil {
			return false, err
		}
		c.blocks = c.blocks[1:]
	}
	c.key, c.rest = CutBytes(c.rest)
	c.value, c.rest = CutBytes(c.rest)
	c.keyPrefix = prefixOf(c.key)
	return true, nil
}

// sortHeap has the cursor with the least record first.
type sortHeap []*sortCursor

func (h sortHeap) Len() int      { return len(h) }
func (h sortHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *sortHeap) Push(c any)   { *h = append(*h, c.(*sortCursor)) }

func (h *sortHeap) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}

func (h sortHeap) Less(i, j int) bool {
	a, b := h[i], h[j]
	if order := a.compare(b.keyPrefix); order != 0 {
		return order < 0
	}
	return cmp.Or(bytes.Compare(a.key, b.key), a.age-b.age) < 0
}

// mergeSortRuns visits the first records of runs in order, or all if keep is negative.
func mergeSortRuns(runs []*sortRun, keep int64, visit func(key, value []byte) error) error {
	var cursors sortHeap
	for age, r := range runs {
		c := &sortCursor{file: r.scratch, blocks: r.blocks, age: age}
		if more, err := c.advance(); err != nil {
			return err
		} else if more {
			heap.Push(&cursors, c)
		}
	}
	for ; len(cursors) > 0 && keep != 0; keep-- {
		c := cursors[0]
		if err := visit(c.key, c.value); err != nil {
			return err
		}
		switch more, err := c.advance(); {
		case err != nil:
			return err
		case more:
			heap.Fix(&cursors, 0)
		default:
			heap.Pop(&cursors)
		}
	}
	return nil
}
