package source

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/fault/backoff"
	"github.com/mbatch-engine/mbatch/internal/storage"
	"github.com/mbatch-engine/mbatch/offsets"
)

// A waiting Plan lists the folder at most this often, and for at most a fifth of the time.
const (
	pollInterval     = 25 * time.Millisecond
	pollShare        = 5
	paidPollInterval = time.Second // S3 charges for each listing
)

// listingTries bounds how often in a row files may move between a listing and the look into them.
const listingTries = 12

// planner chooses the files of each epoch.
type planner struct {
	*source
	files  *tree
	unread []entry      // from the last listing, in the order to read
	taken  int          // how many have left its front since it was last copied
	books  offsets.Step // what else that listing changes in the position
	held   held
	// Of the last census.
	missed   map[string]bool // the keys of the marks that had no file
	lastSums map[prefix]uint64

	frozen      bool // no file is added to unread
	nextListing time.Time
	backlog     int64
}

func (p *planner) Start(context.Context) (offsets.Position, error) { return offsets.Position{}, nil }

func (p *planner) Backlog() int64 { return p.backlog }

func (p *planner) Plan(ctx context.Context, request connector.PlanRequest) (offsets.Step, error) {
	for try := 0; ; try++ {
		step, err := p.plan(ctx, request, try > 0)
		if !errors.Is(err, errMoved) {
			return step, err
		}
		if try == listingTries {
			return step, fault.Outage("%s is %w: %v", p.path, fault.ErrUnavailable, errMoved).WithClass("FAILED_STORAGE")
		}
		if err := backoff.Sleep(ctx, time.Duration(try)*pollInterval); err != nil {
			return step, err
		}
	}
}

func (p *planner) plan(ctx context.Context, request connector.PlanRequest, stale bool) (offsets.Step, error) {
	if stale || request.Drain && !p.frozen {
		if err := p.refresh(ctx, request.From); err != nil {
			return offsets.Step{}, err
		}
		p.frozen = p.frozen || request.Drain
	}
	deadline := time.Now().Add(request.Wait)
	for listed := false; ; listed = true {
		step, err := p.take(ctx, request)
		if err != nil || len(step.Ranges) > 0 || p.frozen || listed && !time.Now().Before(deadline) {
			return step, err
		}
		if request.Wait > 0 {
			err := backoff.Sleep(ctx, min(time.Until(p.nextListing), time.Until(deadline)))
			if err != nil || time.Now().Before(p.nextListing) {
				return step, err
			}
		}
		if err := p.refresh(ctx, request.From); err != nil {
			return step, err
		}
	}
}

// take plans the first unread files. They stay in unread until a position shows them read, so a step can be dropped.
func (p *planner) take(ctx context.Context, request connector.PlanRequest) (step offsets.Step, err error) {
	for len(p.unread) > 0 && p.isRead(&p.unread[0], request.From) {
		p.unread[0], p.unread, p.taken = entry{}, p.unread[1:], p.taken+1
	}
	if p.taken > len(p.unread)/2 { // let go of their room
		p.unread, p.taken = slices.Clone(p.unread), 0
	}
	count := p.countBatch()
	for !p.static {
		if err := p.measure(ctx, p.unread[:count], request.Wait == 0); err != nil {
			return step, err
		}
		ready := slices.DeleteFunc(p.unread[:count], p.setAside)
		if len(ready) == count {
			break
		}
		p.unread = slices.Delete(p.unread, len(ready), count)
		count = p.countBatch()
	}
	if p.backlog = 0; count < len(p.unread) {
		p.backlog = p.unread[count].remaining
	}
	if count == 0 {
		return step, nil
	}
	for _, file := range p.unread[:count] {
		r := offsets.Range{Partition: file.partition(), To: file.size + 1}
		if file.next != nil {
			if r.To = file.next.read + 1; file.from > 0 {
				r.From = file.from + 1
			}
		}
		step.Ranges = append(step.Ranges, r)
	}
	if !p.static {
		p.addBooks(&step, request.From)
	}
	return step, nil
}

func (p *planner) isRead(file *entry, position offsets.Position) bool {
	if p.static {
		return position[file.partition()] > 0
	}
	if file.next == nil {
		return false
	}
	gone, marked := position[file.next.key]
	return marked && gone == 0
}

// countBatch returns how many of the unread files the options allow in a batch.
func (p *planner) countBatch() int {
	bytes := int64(0)
	for count := range p.unread {
		if bytes += p.unread[count].length(); int64(count) >= p.maxFiles || count > 0 && bytes > p.maxBytes {
			return count
		}
	}
	return len(p.unread)
}

// length is the offsets that a file has left, as far as its listing tells.
func (e *entry) length() int64 {
	if e.prior == nil || e.packed {
		return e.size + 1
	}
	return e.size - e.prior.read
}

// setAside reports whether a measured file has nothing to read now. The next listing looks at it again.
func (p *planner) setAside(file entry) bool {
	if file.next.read > file.from || file.prior == nil && !file.next.writing {
		return false
	}
	if file.prior != nil && !file.packed && file.next.key != file.prior.key {
		p.books.Forget = append(p.books.Forget, file.prior.key)
		p.books.Ranges = append(p.books.Ranges, noteRange(file.next.key, 0))
	}
	return true
}

// addBooks completes a step whose ranges are those of the first unread files. Only a step with files is an epoch,
// so until there is one, each listing comes to the same changes again.
func (p *planner) addBooks(step *offsets.Step, position offsets.Position) {
	for _, file := range p.unread[:len(step.Ranges)] {
		if step.Ranges = append(step.Ranges, noteRange(file.next.key, 0)); file.prior != nil {
			step.Forget = append(step.Forget, file.prior.key)
		}
	}
	p.books.Forget = slices.DeleteFunc(p.books.Forget, func(key string) bool {
		_, present := position[key]
		return !present
	})
	p.books.Ranges = slices.DeleteFunc(p.books.Ranges, func(r offsets.Range) bool {
		number, present := position[r.Partition]
		return present && number == r.To
	})
	step.Forget, step.Ranges = append(step.Forget, p.books.Forget...), append(step.Ranges, p.books.Ranges...)
}

// refresh lists the files and compares them with those that were read.
func (p *planner) refresh(ctx context.Context, position offsets.Position) error {
	c, err := p.list(ctx, position)
	if err == nil && !c.unsettled.IsZero() {
		if err = awaitSettled(ctx, c.unsettled); err == nil {
			c, err = p.list(ctx, position)
		}
	}
	if err != nil {
		return err
	}
	if !c.found.exists {
		p.files.once("missing", "there is nothing at %s; files that appear there will be read", p.path)
	}
	if p.frozen { // the same files, wherever they now are
		names, ids := map[string]bool{}, map[uint64]bool{}
		for _, file := range p.unread {
			names[file.name], ids[file.id] = true, true
		}
		c.pending = slices.DeleteFunc(c.pending, func(file entry) bool {
			return !names[file.name] && !ids[file.id] && file.prior == nil && !storage.IsMerged(file.name)
		})
	}
	p.held.clear()
	p.unread, p.books, p.missed = c.pending, c.books, make(map[string]bool, len(c.lost))
	for _, m := range c.lost {
		p.missed[m.key] = true
	}
	for i := range p.unread {
		if file := &p.unread[i]; file.prior == nil && file.size > 0 && c.byName[file.name] != nil && !c.byName[file.name].claimed {
			p.files.once("again "+file.name, "%s is not the file that was read under that name; reading all of it", file.path())
		}
	}
	p.order()
	return nil
}

func (p *planner) list(ctx context.Context, position offsets.Position) (*census, error) {
	start := time.Now()
	found, err := p.files.list(ctx)
	if err != nil {
		return nil, err
	}
	c, err := p.takeCensus(ctx, position, found)
	if err != nil {
		return nil, err
	}
	p.lastSums, p.nextListing = c.sums, start.Add(max(pollInterval, pollShare*time.Since(start)))
	if paid := start.Add(paidPollInterval); p.files.onS3 && paid.After(p.nextListing) {
		p.nextListing = paid
	}
	return c, nil
}

func (p *planner) order() {
	isNew := func(e *entry) int {
		if e.prior == nil {
			return 1
		}
		return 0
	}
	slices.SortFunc(p.unread, func(a, b entry) int {
		age := cmp.Compare(a.modified, b.modified)
		if p.latestFirst {
			age = -age
		}
		if age != 0 {
			return age
		}
		return cmp.Or(isNew(&a)-isNew(&b), cmp.Compare(a.name, b.name))
	})
	total := int64(0)
	for i := range slices.Backward(p.unread) {
		total += p.unread[i].length()
		p.unread[i].remaining = total
	}
}
