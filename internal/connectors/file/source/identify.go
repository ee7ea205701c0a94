package source

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/storage"
	"github.com/mbatch-engine/mbatch/offsets"
)

// filesAtOnce is how many files are looked into side by side.
const filesAtOnce = 16

// errMoved says that a file is no longer what its listing said, so that the folder has to be listed again.
var errMoved = errors.New("its files keep changing while they are listed")

// The values of the option 'ambiguousFiles'.
const (
	failAmbiguous = "fail"
	skipAmbiguous = "skip"
	readAmbiguous = "read"
)

// countsAsRead settles a file of which it cannot be told whether its rows were read.
func (s *source) countsAsRead(file *entry, doubt string) (bool, error) {
	if s.ambiguous != failAmbiguous {
		return s.ambiguous == skipAmbiguous, nil
	}
	return false, fault.Data("AMBIGUOUS_FILE", "cannot tell what is new in %s: %s", file.path(), doubt).
		WithHint("Nothing of it was read now. Move it away, or run once with 'ambiguousFiles' set to 'read' (read all of it) " +
			"or to 'skip' (take what is in doubt as read).")
}

// census matches the files of one listing with the marks of a position.
type census struct {
	*planner
	found  *listing
	marks  []mark
	byName map[string]*mark
	copied bool     // the folder is not the one in which the marks were made
	open   []*entry // files that match no mark yet
	lost   []*mark  // marks that match no file yet

	pending []entry      // files with something to read
	books   offsets.Step // what else has changed
	// unsettled is the latest time of a new file that may be in the middle of a rename by copy, or of a rewrite.
	unsettled time.Time

	mutex sync.Mutex
	sums  map[prefix]uint64
}

// prefix is the first bytes of one version of a file.
type prefix struct {
	stamp
	name     string
	length   int64
	unpacked bool
}

func (p *planner) takeCensus(ctx context.Context, position offsets.Position, found *listing) (*census, error) {
	c := &census{planner: p, found: found, marks: make([]mark, 0, len(position)/2+1), sums: map[prefix]uint64{}}
	folder := p.files.identity(ctx)
	if c.copied = position[folderKey] != folder; c.copied {
		c.books.Ranges = append(c.books.Ranges, noteRange(folderKey, folder))
	}
	if position.Version() < positionVersion {
		c.books.Ranges = append(c.books.Ranges, noteRange(offsets.VersionNote, positionVersion))
	}
	partitions := c.readMarks(ctx, position)
	for _, files := range [][]entry{found.files, found.others} {
		for i := range files {
			c.matchStamp(&files[i])
		}
	}
	for i := range c.marks {
		if m := &c.marks[i]; !m.claimed {
			c.lost = append(c.lost, m)
		}
	}
	// From the surest evidence to the least sure.
	for _, match := range []func(context.Context) error{c.matchIDs, c.matchOldRenames, c.matchNames, c.matchContents, c.matchEmpty} {
		if len(c.open) > 0 && len(c.lost) > 0 {
			if err := match(ctx); err != nil {
				return nil, err
			}
		}
		c.open = slices.DeleteFunc(c.open, func(file *entry) bool { return file.prior != nil })
		c.lost = slices.DeleteFunc(c.lost, func(m *mark) bool { return m.claimed })
	}
	c.open = slices.DeleteFunc(c.open, func(file *entry) bool { return file.outside })
	c.findUnsettled()
	merged, err := c.followMerges(ctx)
	c.pending = slices.Grow(c.pending, len(c.open))
	for _, file := range c.open {
		c.pending = append(c.pending, *file)
	}
	c.noteLost(partitions, merged)
	return c, err
}

// readMarks returns the partitions of the position.
func (c *census) readMarks(ctx context.Context, position offsets.Position) (partitions []string) {
	for key, number := range position {
		var m mark
		switch {
		case strings.HasPrefix(key, partitionPrefix):
			partitions = append(partitions, key)
		case m.parse(key, number):
			c.marks = append(c.marks, m)
		case key != folderKey && key != offsets.VersionNote:
			c.upgrade(ctx, key, position)
		}
	}
	c.byName = make(map[string]*mark, len(c.marks))
	for i := range c.marks {
		m := &c.marks[i]
		m.sameName, c.byName[m.name] = c.byName[m.name], m
	}
	return partitions
}

// matchStamp settles nearly every file, without opening it.
func (c *census) matchStamp(file *entry) {
	for m := c.byName[file.name]; m != nil; m = m.sameName {
		if m.stamp == file.stamp && m.outside == file.outside && !m.claimed {
			if m.claimed, file.prior = true, m; m.writing {
				c.pending = append(c.pending, *file)
			} else if m.gone != 0 {
				c.books.Ranges = append(c.books.Ranges, noteRange(m.key, 0))
			}
			return
		}
	}
	c.open = append(c.open, file)
}

// wasGone reports whether an earlier listing lacked the mark's file.
func (c *census) wasGone(m *mark) bool { return m.gone != 0 || c.missed[m.key] }

// matchIDs finds the files that were renamed or added to on a disk.
func (c *census) matchIDs(ctx context.Context) error {
	if c.files.onS3 {
		return nil
	}
	byID := map[uint64]*mark{}
	for _, m := range c.lost {
		if other := byID[m.id]; m.id != 0 && (other == nil || other.gone != 0 && (m.gone == 0 || m.gone > other.gone)) {
			byID[m.id] = m
		}
	}
	return c.matchPairs(ctx, func(file *entry) *mark {
		m := byID[file.id]
		// Where a deleted file's inode is given out again, a new file could pass for it.
		if m != nil && !file.uniqueID && m.modified != file.modified && (c.wasGone(m) || m.name != file.name && m.size == file.size) {
			return nil
		}
		return m
	})
}

// matchNames finds the files that were written again with what they had, and perhaps more, as by a copy or an upload.
func (c *census) matchNames(ctx context.Context) error {
	return c.matchPairs(ctx, func(file *entry) (last *mark) {
		for m := c.byName[file.name]; m != nil; m = m.sameName {
			if !m.claimed && (last == nil || last.gone != 0 && (m.gone == 0 || m.gone > last.gone)) {
				last = m
			}
		}
		// On a disk, a file that comes back has its old time. Any other has only taken its name.
		if last != nil && c.wasGone(last) && !c.files.onS3 && !c.copied && !last.hasTimeOf(file) {
			return nil
		}
		return last
	})
}

func (m *mark) hasTimeOf(file *entry) bool {
	return file.modified == m.modified || m.sum == 0 && file.modified < m.modified
}

// matchPairs claims the mark that candidate gives for each file, if the file still starts with what was read.
func (c *census) matchPairs(ctx context.Context, candidate func(*entry) *mark) error {
	var group errgroup.Group
	group.SetLimit(filesAtOnce)
	matched := make([]*mark, len(c.open))
	for i, file := range c.open {
		if m := candidate(file); m != nil && m.read > 0 && m.mayBe(file) {
			group.Go(func() error {
				same, err := c.startsAs(ctx, file, m)
				if same {
					matched[i] = m
				}
				return err
			})
		}
	}
	err := group.Wait()
	for i, m := range matched {
		if err != nil || m == nil || m.claimed {
			continue
		}
		file, same := c.open[i], true
		rewritten := file.name == m.name && file.size == m.size && !c.copied && m.sum != 0 &&
			(c.files.onS3 && file.id != m.id || !c.files.onS3 && file.modified != m.modified)
		if rewritten && m.read > 2*window {
			same, err = c.countsAsRead(file, "it was read, and has been written again with the same size, start and end")
		}
		if same {
			err = c.claim(ctx, file, m)
		}
	}
	return err
}

// mayBe is false for a file that the table no longer selects because its options have changed.
func (m *mark) mayBe(file *entry) bool { return !file.outside || m.outside || m.name != file.name }

// startsAs reports whether a file starts with the bytes that a mark has read.
func (c *census) startsAs(ctx context.Context, file *entry, m *mark) (bool, error) {
	if file.size < m.read || m.sum == 0 || c.isUnchanged(file, m) {
		return file.size >= m.read, nil
	}
	sum, err := c.sumOf(ctx, file, m.read, false)
	return sum == m.sum, err
}

func (c *census) isUnchanged(file *entry, m *mark) bool {
	return file.id == m.id && file.size == m.size && (c.files.onS3 || file.modified == m.modified)
}

// sumOf returns a fingerprint, and keeps it for the next listing: until a batch stores the outcome, that asks again.
func (c *census) sumOf(ctx context.Context, file *entry, length int64, unpacked bool) (sum uint64, err error) {
	key := prefix{file.stamp, file.name, length, unpacked}
	c.mutex.Lock()
	sum, known := c.sums[key]
	c.mutex.Unlock()
	if !known {
		sum, known = c.lastSums[key]
	}
	if !known {
		opened, err := file.openListed(ctx)
		if err != nil {
			return 0, err
		}
		defer opened.Close()
		if unpacked {
			sum = unpackedFingerprint(opened, length)
		} else if sum, err = fingerprint(opened, length); err != nil {
			return 0, err
		}
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.sums[key] = sum
	return sum, nil
}

// openListed gives errMoved if the file is gone, or another has its name.
func (e *entry) openListed(ctx context.Context) (storage.File, error) {
	file, err := e.store.Open(ctx, e.name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errMoved
	} else if err != nil {
		return nil, err
	}
	now := storage.Stat(file)
	if now.ID != e.id && (now.Size != e.size || !now.Modified.IsZero() && now.Modified.UnixMicro() != e.modified) {
		return nil, errors.Join(errMoved, file.Close())
	}
	return file, nil
}

// claim notes that a file is the one of a mark.
func (c *census) claim(ctx context.Context, file *entry, m *mark) (err error) {
	m.claimed, file.prior = true, m
	if file.size > m.read || m.writing {
		c.pending = append(c.pending, *file)
		return nil
	}
	next := mark{stamp: file.stamp, name: file.name, read: m.read, sum: m.sum, outside: file.outside}
	if m.sum == 0 {
		next.sum, err = c.sumOf(ctx, file, m.read, false)
	}
	c.replace(m, &next)
	return err
}

func (c *census) replace(old, next *mark) {
	c.books.Forget = append(c.books.Forget, old.key)
	c.books.Ranges = append(c.books.Ranges, noteRange(next.note(), 0), noteRange(partitionPrefix+next.name, next.read+1))
}

// matchEmpty comes last, since any file starts as an empty one did.
func (c *census) matchEmpty(ctx context.Context) (err error) {
	for _, file := range c.open {
		for m := c.byName[file.name]; m != nil && err == nil; m = m.sameName {
			if m.read == 0 && !m.claimed && file.prior == nil && !file.outside {
				err = c.claim(ctx, file, m)
			}
		}
	}
	return err
}

// A file that is gone may only be hidden, so its mark is kept for this long, unless so many more went after it.
const (
	keepGone     = 7 * 24 * time.Hour
	mostGoneKept = 100_000
)

// noteLost books the marks and partitions that have no file. With keepAll, no mark expires.
func (c *census) noteLost(partitions []string, keepAll bool) {
	now := time.Now().Unix()
	var gone []*mark
	for _, m := range c.lost {
		switch {
		case m.read == 0:
			c.books.Forget = append(c.books.Forget, m.key)
		case m.gone != 0:
			gone = append(gone, m)
		default:
			if c.books.Ranges = append(c.books.Ranges, noteRange(m.note(), now)); m.key != m.note() {
				c.books.Forget = append(c.books.Forget, m.key)
			}
		}
	}
	if len(gone) > mostGoneKept {
		slices.SortFunc(gone, func(a, b *mark) int { return int(b.gone - a.gone) })
	}
	for i, m := range gone {
		if !keepAll && (i >= mostGoneKept || now-m.gone > int64(keepGone.Seconds())) {
			c.books.Forget = append(c.books.Forget, m.key)
		}
	}
	if len(c.lost) == 0 && len(c.books.Forget) == 0 && len(c.pending) == len(c.open) {
		return
	}
	present := make(map[string]bool, len(partitions))
	for _, files := range [][]entry{c.found.files, c.found.others} {
		for i := range files {
			present[files[i].name] = true
		}
	}
	for _, partition := range partitions {
		if !present[partition[len(partitionPrefix):]] {
			c.books.Forget = append(c.books.Forget, partition)
		}
	}
}
