package source

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/mbatch-engine/mbatch/internal/connectors/kafka/records"
	"github.com/mbatch-engine/mbatch/internal/connectors/kafka/wire"
	"github.com/mbatch-engine/mbatch/internal/data/memory"
	"github.com/mbatch-engine/mbatch/internal/fault/backoff"
	"github.com/mbatch-engine/mbatch/offsets"
)

const (
	// tailPause is the least time between the starts of two tails, and between a tail's looks at the metadata.
	tailPause = 100 * time.Millisecond
	// tailTrust is how long a broker's silence is taken to mean that it has no records. It answers sooner if it is well.
	tailTrust = 2 * wire.LongestPoll
	// batchMemory is what a held batch takes beside its bytes.
	batchMemory = 24
)

// tail follows the ends of the partitions with a standing fetch on each broker, so that a reader which has caught up
// plans and reads what has arrived without asking for anything.
//
// It handles only the good case. It ends at any error, at a change of the topics or of a read replica, and when it holds too much;
// the reader then lists offsets and fetches as it does for a backlog, which also tells what went wrong.
type tail struct {
	reader *reader // whose settings and client alone are used
	topics wire.Topics
	limit  int           // of held
	news   chan struct{} // has a value once records have come or the tail has ended
	ctx    context.Context
	cancel context.CancelFunc
	tasks  sync.WaitGroup

	ends   []*end // in the order of the reader's partitions
	byName map[string]*end

	mutex  sync.Mutex // guards what follows, and the fields of ends that change
	held   int
	memory memory.Portion
	heard  []time.Time // when each broker last answered
}

// end is what a tail has of one partition.
type end struct {
	wire.Partition
	name, note string
	// batches has every record from from up to to. The partition could be read up to latest when it last answered.
	batches          []records.Batch
	from, to, latest int64
}

// newTail follows the spans that are not finished, from their latest offsets. It returns nil if one has no leader.
func newTail(r *reader, spans []span) *tail {
	t := &tail{reader: r, topics: r.topics, limit: int(r.memory / 4), news: make(chan struct{}, 1), byName: map[string]*end{}}
	t.memory.Of = r.reservation
	for _, s := range spans {
		if at := max(s.latest, s.from); !s.finished {
			e := &end{Partition: s.Partition, name: s.name, note: identityNote(s.Topic), from: at, to: at, latest: at}
			t.ends, t.byName[e.name] = append(t.ends, e), e
		}
	}
	groups, err := wire.ByReadReplica(r.client, t.topics, t.ends, func(e *end) wire.Partition { return e.Partition })
	if err != nil {
		return nil
	}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	t.heard = slices.Repeat([]time.Time{time.Now()}, len(groups))
	next := 0
	for broker, ends := range groups {
		place := next
		next++
		t.run(func() { t.follow(broker, place, ends) })
	}
	t.run(t.watchTopics)
	return t
}

// run starts a task whose return ends the tail.
func (t *tail) run(task func()) {
	t.tasks.Go(func() {
		task()
		t.cancel()
		notify(t.news)
	})
}

func (t *tail) follow(broker string, place int, ends []*end) {
	wants, size := make([]wire.Want, len(ends)), min(max(t.limit/(2*len(t.heard)), smallestFetch), largestFetch)
	for {
		t.mutex.Lock()
		for i, e := range ends {
			wants[i] = wire.Want{Partition: e.Partition, Offset: e.to, MaxBytes: max(size/len(ends), smallestFetch)}
		}
		t.mutex.Unlock()
		answers, buffer, err := t.reader.client.Fetch(t.ctx, broker, t.topics, t.reader.isolation, wants, size)
		if err != nil {
			return
		}
		well := t.accept(place, ends, wants, answers)
		if buffer.Release(); !well {
			return
		}
		// The broker serves partitions in order, so one that is left behind goes first next time.
		if i := slices.IndexFunc(answers, func(a wire.Fetched) bool { return len(a.Batches) == 0 }); i > 0 {
			ends = slices.Concat(ends[i:], ends[:i])
		}
	}
}

// accept takes a broker's answers all at once, so that no plan has one partition's records without another's lag.
// It reports whether the tail can go on, and ends it before any plan can follow if not.
func (t *tail) accept(place int, ends []*end, wants []wire.Want, answers []wire.Fetched) (well bool) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	defer func() {
		if !well {
			t.cancel()
		}
	}()
	moved, behind := false, false
	for i, answer := range answers {
		if !answer.Answered || answer.Moved || answer.Err != nil {
			return false
		}
		batches, to, err := records.Select(slices.Clone(answer.Batches), wants[i].Offset, answer.Aborted)
		if err != nil {
			return false
		}
		moved, behind = moved || to > wants[i].Offset, behind || to < answer.End
		e := ends[i]
		for _, batch := range batches {
			if batch.Next() > e.to {
				e.batches, t.held = append(e.batches, batch), t.held+len(batch)+batchMemory
			}
		}
		e.to = max(e.to, to)
		e.latest = max(answer.End, e.to)
	}
	if t.heard[place] = time.Now(); moved {
		notify(t.news)
	}
	return t.held <= t.limit && t.memory.TryHold(int64(t.held)) && (moved || !behind)
}

func (t *tail) watchTopics() {
	for age := t.reader.metadataAge; backoff.Sleep(t.ctx, max(age, tailPause)) == nil; {
		topics, nextAge, err := t.reader.lookUpTopics(t.ctx)
		if age = nextAge; err != nil || !topics.Equal(t.topics) {
			return
		}
	}
}

// ended reports whether the tail has stopped following. A nil tail has.
func (t *tail) ended() bool { return t == nil || t.ctx.Err() != nil }

// listOffsets returns what has arrived past a Position, or nil if the tail cannot tell.
func (t *tail) listOffsets(from offsets.Position) *listing {
	if t == nil {
		return nil
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	s := &listing{}
	covers := !t.ended() && !slices.ContainsFunc(t.heard, func(at time.Time) bool { return time.Since(at) > tailTrust })
	for _, e := range t.ends {
		offset, known := from[e.name]
		if !known || offset < e.from || replaced(t.topics[e.Topic], from[e.note]) {
			covers = false
			continue
		}
		if t.discard(e, offset); e.latest > offset {
			s.spans = append(s.spans, span{Partition: e.Partition, name: e.name, from: offset, end: e.to, beyond: e.latest - e.to})
		}
	}
	if !covers {
		return nil
	}
	return s
}

// discard lets go of the records before an offset.
func (t *tail) discard(e *end, offset int64) {
	passed := 0
	for ; passed < len(e.batches) && e.batches[passed].Next() <= offset; passed++ {
		t.held -= len(e.batches[passed]) + batchMemory
	}
	if passed > 0 {
		t.memory.Resize(int64(t.held))
	}
	if e.batches = e.batches[passed:]; len(e.batches) == 0 {
		e.batches = nil // splits may still read the array, so it is not reused
	}
	e.from, e.to, e.latest = offset, max(e.to, offset), max(e.latest, offset)
}

// serve moves the cursors through what the tail has of their ranges, and returns that as splits.
func (t *tail) serve(cursors []*cursor) []*split {
	if t == nil {
		return nil
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	found := make([][]*split, 0, len(cursors))
	for _, c := range cursors {
		if e := t.byName[c.name]; e != nil && e.from <= c.next && c.next < e.to && !replaced(t.topics[e.Topic], c.noted) &&
			c.epoch == t.topics.Epoch(c.Partition) {
			splits, _ := c.take(t.reader, e.batches, e.to)
			found = append(found, splits)
			t.discard(e, c.next)
		}
	}
	return interleave(found)
}

// closeTail stops the tail, if there is one, and leaves what it holds as surplus.
func (r *reader) closeTail() {
	t := r.tail
	if t == nil {
		return
	}
	t.cancel()
	t.tasks.Wait()
	t.memory.Resize(0)
	for _, e := range t.ends {
		if len(e.batches) > 0 {
			r.feeds[e.Partition] = &feed{topicID: t.topics[e.Topic].ID, epoch: t.topics.Epoch(e.Partition), surplus: e.batches, from: e.from, to: e.to}
		}
	}
	r.tail = nil
}

// ensureTail starts a tail at the ends of the spans, unless one runs or the last has only just failed.
func (r *reader) ensureTail(spans []span) {
	if r.tail.ended() && time.Since(r.tailStarted) >= tailPause {
		r.closeTail()
		r.tail, r.tailStarted = newTail(r, spans), time.Now()
	}
}

// awaitNews returns when there may be new records, and after limit at most.
func (r *reader) awaitNews(ctx context.Context, limit time.Duration) error {
	if r.tail.ended() {
		return backoff.Sleep(ctx, min(limit, tailPause))
	}
	select {
	case <-r.tail.news:
	case <-time.After(min(limit, tailTrust)):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// notify leaves a value in a channel with room for one, unless it has one.
func notify(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
