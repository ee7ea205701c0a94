package kafka

import (
	"context"
	"sync"
	"time"

	"github.com/mbatch-engine/mbatch/sources/internal/kafka/wire"
)

// shortestIdlePoll keeps a broker that fails polls at once from being asked in a tight loop.
const shortestIdlePoll = 100 * time.Millisecond

// watch waits for new records with long polls. A poll outlives the wait that began it and serves the next,
// so that a quiet broker never has more than one, however often the others have news.
type watch struct {
	client    *wire.Client
	isolation wire.Isolation
	ctx       context.Context
	cancel    context.CancelFunc
	ended     chan struct{} // has a value once some poll has ended
	polling   sync.Map      // the addresses of the brokers with a poll
	polls     sync.WaitGroup
}

func newWatch(client *wire.Client, isolation wire.Isolation) *watch {
	ctx, cancel := context.WithCancel(context.Background())
	return &watch{client: client, isolation: isolation, ctx: ctx, cancel: cancel, ended: make(chan struct{}, 1)}
}

// wait returns when there may be records past the latest offsets of spans, and after limit at most.
func (w *watch) wait(ctx context.Context, topics wire.Topics, spans []span, limit time.Duration) error {
	var wants []wire.Want
	for _, s := range spans {
		if !s.finished {
			wants = append(wants, wire.Want{Partition: s.Partition, Offset: max(s.latest, s.from), MaxBytes: 1})
		}
	}
	// A missing leader leaves no polls, and the next survey reports it.
	groups, _ := wire.ByLeader(topics, wants, func(want wire.Want) wire.Partition { return want.Partition })
	for broker, wants := range groups {
		if _, busy := w.polling.LoadOrStore(broker, nil); !busy {
			w.polls.Go(func() { w.poll(broker, topics, wants) })
		}
	}
	select {
	case <-w.ended:
	case <-time.After(min(limit, 2*wire.LongestPoll)):
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (w *watch) poll(broker string, topics wire.Topics, wants []wire.Want) {
	began := time.Now()
	answers, buffer, err := w.client.Fetch(w.ctx, broker, topics, w.isolation, wants, 1)
	news := false
	for i, answer := range answers {
		news = news || answer.Err == nil && answer.End > wants[i].Offset
	}
	if err == nil {
		buffer.Release()
	}
	if !news {
		_ = wire.Sleep(w.ctx, time.Until(began.Add(shortestIdlePoll)))
	}
	w.polling.Delete(broker)
	notify(w.ended)
}

func (w *watch) close() {
	w.cancel()
	w.polls.Wait()
}

// notify leaves a value in a channel with room for one, unless it has one.
func notify(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
