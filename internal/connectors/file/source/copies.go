package source

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// mostCandidates bounds the marks that each new file is compared with only because their names were taken.
const mostCandidates = 16

// matchContents finds the files that have a new name and a new identity: those that were renamed on S3,
// moved between disks, or rotated by a copy or by compression.
func (c *census) matchContents(ctx context.Context) error {
	newNames := map[string]bool{}
	for _, file := range c.open {
		newNames[file.name] = true
	}
	for i := range c.pending {
		newNames[c.pending[i].name] = true
	}
	type content struct {
		size int64
		sum  uint64
	}
	byContent, byFamily, sizes, times := map[content][]*mark{}, map[string][]*mark{}, map[int64]bool{}, map[stamp]bool{}
	var displaced []*mark // whose name another file now has
	for _, m := range c.lost {
		if m.read == 0 || m.sum == 0 {
			continue
		}
		byContent[content{m.read, m.sum}] = append(byContent[content{m.read, m.sum}], m)
		byFamily[family(m.name)] = append(byFamily[family(m.name)], m)
		sizes[m.read], times[stamp{size: m.read, modified: m.modified}] = true, true
		if m.gone == 0 && newNames[m.name] && len(displaced) < mostCandidates {
			displaced = append(displaced, m)
		}
	}
	for _, file := range c.open {
		related := slices.DeleteFunc(slices.Clone(byFamily[family(file.name)]), func(m *mark) bool {
			return m.claimed || !areRelated(m.name, file.name) || m.gone != 0 && !m.hasTimeOf(file) && !c.files.onS3
		})
		if !file.outside {
			related = append(related, displaced...)
		}
		if err := c.matchCopy(ctx, file, related); err != nil {
			return err
		}
		// On a disk, a file with a name, an inode and a time of its own is a new one, whatever it holds.
		timeless := c.files.onS3 || c.copied
		mayBeTwin := timeless && sizes[file.size] || times[stamp{size: file.size, modified: file.modified}]
		if file.prior != nil || file.outside || !mayBeTwin {
			continue
		}
		sum, err := c.sumOf(ctx, file, file.size, false)
		if err == nil {
			err = c.matchTwin(ctx, file, byContent[content{file.size, sum}], timeless)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// matchCopy claims the longest of the candidates that a file starts as, once it is decompressed.
func (c *census) matchCopy(ctx context.Context, file *entry, candidates []*mark) error {
	slices.SortStableFunc(candidates, func(a, b *mark) int { return int(b.read - a.read) })
	for _, m := range candidates {
		if m.claimed || m.name == file.name {
			continue
		}
		same, err := c.startsAs(ctx, file, m)
		if same {
			return c.claim(ctx, file, m)
		}
		var sum uint64
		if err == nil && trimCompression(file.name) != file.name && trimCompression(m.name) == m.name {
			sum, err = c.sumOf(ctx, file, m.read, true)
		}
		if sum == m.sum {
			m.claimed, file.prior, file.packed = true, m, true
			c.pending = append(c.pending, *file)
		}
		if err != nil || m.claimed {
			return err
		}
	}
	return nil
}

// matchTwin settles a file that has just the content of some that are gone, and a name that says nothing.
func (c *census) matchTwin(ctx context.Context, file *entry, twins []*mark, timeless bool) error {
	twins = slices.DeleteFunc(slices.Clone(twins), func(m *mark) bool { return m.claimed || m.name == file.name })
	if at := slices.IndexFunc(twins, func(m *mark) bool { return m.modified == file.modified }); at >= 0 && !c.files.onS3 {
		return c.claim(ctx, file, twins[at])
	}
	if len(twins) == 0 || !timeless {
		return nil
	}
	same, err := c.countsAsRead(file, fmt.Sprintf("it has the content of %s, which was read and is gone, "+
		"so it is either that file renamed or a new one with the same rows", file.store.Path(twins[0].name)))
	if same {
		err = c.claim(ctx, file, twins[0])
	}
	return err
}

// findUnsettled looks among the new files for one that has only just been written, and whose name or ETag suggests
// a copy of a file that is about to go, or that is shorter than the file which it is being written over.
func (c *census) findUnsettled() {
	byFamily, byID := map[string][]*entry{}, map[uint64]*entry{}
	unsettle := func(file *entry) {
		if at := time.UnixMicro(file.modified); at.After(c.unsettled) {
			c.unsettled = at
		}
	}
	for _, file := range c.open {
		if file.size == 0 && c.byName[file.name] == nil || !isFresh(time.UnixMicro(file.modified)) {
			continue
		}
		if byID[file.id] = file; c.byName[file.name] == nil {
			byFamily[family(file.name)] = append(byFamily[family(file.name)], file)
		}
	}
	for i := 0; i < len(c.marks) && len(byID) > 0; i++ {
		m := &c.marks[i]
		if file := byID[m.id]; file != nil && m.gone == 0 && (m.claimed || file.size < m.read && file.name == m.name) {
			unsettle(file)
		}
		for _, file := range byFamily[family(m.name)] {
			if m.claimed && m.read > 0 && (strings.HasPrefix(file.name, m.name) || strings.HasPrefix(m.name, file.name)) {
				unsettle(file)
			}
		}
	}
}
