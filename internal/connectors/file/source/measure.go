package source

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mbatch-engine/mbatch/internal/fault/backoff"
	"github.com/mbatch-engine/mbatch/internal/storage"
)

// settleTime is how long a file that stops in the middle of a record has to stay as it is to count as finished.
var settleTime = 2 * time.Second

func isFresh(modified time.Time) bool { return time.Since(modified).Abs() < settleTime }

// awaitSettled returns when a file with the given time is no longer fresh, whatever the clock of its server.
func awaitSettled(ctx context.Context, modified time.Time) error {
	return backoff.Sleep(ctx, min(settleTime, settleTime-time.Since(modified)))
}

// measure gives each file the mark that it will have once it is read. It waits for those that may be finished or not,
// so that such a file keeps its turn and comes in one batch. The end of a known one is waited for only if patient.
func (p *planner) measure(ctx context.Context, files []entry, patient bool) error {
	for again := false; ; again = true {
		var group errgroup.Group
		var taken atomic.Int64
		for range min(filesAtOnce, len(files)) {
			group.Go(func() (err error) {
				for i := taken.Add(1) - 1; i < int64(len(files)) && err == nil; i = taken.Add(1) - 1 {
					if file := &files[i]; file.next == nil || file.doubtful {
						err = cmp.Or(p.measureFile(ctx, file), ctx.Err())
					}
				}
				return err
			})
		}
		err, latest := group.Wait(), int64(0)
		for i := range files {
			file := &files[i]
			if file.doubtful = file.doubtful && !again && (patient || file.prior == nil); file.doubtful {
				latest = max(latest, file.modified)
			}
		}
		if err != nil || latest == 0 {
			return err
		}
		if err := awaitSettled(ctx, time.UnixMicro(latest)); err != nil {
			return err
		}
	}
}

func (p *planner) measureFile(ctx context.Context, e *entry) error {
	file, err := e.openListed(ctx)
	if err != nil {
		return err
	}
	defer file.Close()
	// In this order, a file with no writer is at least as long as its last writer left it.
	hasWriter, before, now := storage.IsOpenForWriting(file), e.stamp, storage.Stat(file)
	if e.id, e.size = now.ID, now.Size; !p.files.onS3 {
		e.modified = now.Modified.UnixMicro()
	}
	prior := cmp.Or(e.prior, &mark{})
	next := &mark{stamp: e.stamp, name: e.name, read: e.size, outside: e.outside, only: e.only}
	if hasWriter && prior.writing && prior.stamp == e.stamp {
		e.next, e.from = prior, prior.read
		return nil
	}
	content := p.held.fetch(file, e.size)
	if content != nil {
		file = heldFile{bytes.NewReader(content)}
	}
	in := &input{warnings: unheard, entry: *e, to: e.size}
	mayGrow := !p.files.onS3 && isFresh(now.Modified) && (!e.doubtful || e.stamp != before)
	if hasWriter || mayGrow {
		if next.read, err = p.format.whole(ctx, in, file, hasWriter); err != nil {
			return err
		}
	}
	next.writing, e.doubtful = hasWriter || next.read < e.size, !hasWriter && next.read < e.size
	if err := p.findStart(ctx, e, in, file, next); err != nil {
		return err
	}
	if next.read = max(next.read, e.from); next.read < e.size && hasWriter {
		p.files.once("writing "+e.name, "%s is open for writing; what is not whole yet will be read once it is", e.path())
	}
	if next.sum, err = fingerprint(file, next.read); err != nil {
		return err
	}
	if e.next, next.key = next, next.note(); content != nil {
		p.held.put(next.key, content)
	}
	return nil
}

// findStart sets where the reading of a file goes on.
func (p *planner) findStart(ctx context.Context, e *entry, in *input, file storage.File, next *mark) error {
	prior := e.prior
	if e.from = 0; prior == nil || prior.read == 0 {
		return nil
	}
	if e.packed {
		next.skip = prior.read
		return nil
	}
	if sum, err := fingerprint(file, prior.read); err != nil || prior.sum != 0 && sum != prior.sum {
		return cmp.Or(err, errMoved)
	}
	if e.from = prior.read; prior.writing || next.read <= prior.read {
		return nil
	}
	in.from = prior.read
	switch joint, err := p.format.joint(ctx, in, file); {
	case err != nil || joint == betweenRecords:
		return err
	case joint == nothingRead:
		e.from = 0
		return nil
	}
	read, err := p.countsAsRead(e, fmt.Sprintf("it seemed finished when its first %d bytes were read, "+
		"but what was added continues the last record, whose row may have been cut short", prior.read))
	if !read {
		e.from = 0
	}
	return err
}
