package source

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors/kafka/connection"
	"github.com/mbatch-engine/mbatch/internal/connectors/kafka/wire"
	"github.com/mbatch-engine/mbatch/internal/data/memory"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/fault/backoff"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/offsets"
)

const (
	// openPatience is how long Open repeats a failed request, and openTimeout bounds it when brokers are silent.
	openPatience = time.Second
	openTimeout  = 10 * time.Second
	// settleTime is how long a broker may take to hear of a topic or partition that another already serves.
	settleTime    = 500 * time.Millisecond
	defaultMemory = 64 << 20
)

type reader struct {
	*config
	client    *wire.Client
	log       *slog.Logger
	memory    int64
	workers   []*rowBuilder
	committer *offsetCommitter
	names     *nameCheck

	// What the cluster last said of the selection. A refresh replaces these values and never changes them.
	topics     wire.Topics
	partitions []wire.Partition
	freshUntil time.Time

	ends       wire.Offsets // from the ending options
	finished   bool         // the last step reaches them
	toldOfWait bool         // the log has said that one of them is yet to come
	drainEnds  wire.Offsets // the latest offsets at the first Plan with Drain
	lastBatch  time.Time    // when minOffsetsPerTrigger last let a step through
	feeds      map[wire.Partition]*feed
	epochEnds  map[wire.Partition]epochEnd // as the present leaders have them
	turn       int                         // the place of the partition that was last chosen; see inTurn

	tail        *tail // nil until a Plan that may wait has caught up
	tailStarted time.Time

	reservation       *memory.Reservation
	fetching, surplus memory.Portion // the responses of a pass, and what the feeds keep
}

func (s source) Open(ctx context.Context, spec connector.ReadSpec) (connector.Reader, error) {
	c, err := readConfig(s.options.Clone())
	if err != nil {
		return nil, err
	}
	r := &reader{
		config: c, log: cmp.Or(spec.Log, slog.New(slog.DiscardHandler)), memory: cmp.Or(spec.Memory, defaultMemory),
		reservation: spec.Reservation, fetching: memory.Portion{Of: spec.Reservation}, surplus: memory.Portion{Of: spec.Reservation},
		ends: wire.Offsets{}, feeds: map[wire.Partition]*feed{}, epochEnds: map[wire.Partition]epochEnd{},
	}
	if c.static {
		r.names = &nameCheck{table: "kafka[" + c.selection.String() + "]", strict: c.mode == format.FailFast && !spec.DeadLetter}
	}
	for range max(spec.Workers, 1) {
		builder, err := newRowBuilder(c, spec)
		if err != nil {
			return nil, err
		}
		builder.names, r.workers = r.names, append(r.workers, builder)
	}
	if err := c.connectFormats(ctx, r.log); err != nil {
		return nil, err
	}
	if r.client, err = wire.NewClient(c.connection, r.log); err != nil {
		return nil, err
	}
	if err := r.connect(ctx); err != nil {
		r.client.Close()
		return nil, err
	}
	r.committer = newOffsetCommitter(r.client, c.group, r.log)
	return r, nil
}

// connect checks that the cluster answers, has what is selected, and gives addresses that can be reached.
func (r *reader) connect(ctx context.Context) error {
	limited, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	err := r.client.Retry(ctx, "connect to Kafka", openPatience, func() error {
		if err := r.confirm(limited, func() bool { return r.missing() == nil }); err != nil {
			return err
		}
		// A partition without a leader is a passing outage, and no reason not to start.
		if _, err := r.list(limited, wire.Each(r.partitions, wire.Latest)); wire.Unreachable(err) {
			return err
		}
		return nil
	})
	if err != nil {
		return err
	}
	if p := r.missing(); p != nil {
		return r.explainMissing(limited, *p)
	}
	if len(r.partitions) == 0 {
		r.log.Warn("no Kafka topic matches 'subscribePattern' yet", "pattern", r.selection.String())
	}
	return nil
}

// missing returns a partition that the options name and the cluster lacks, or nil.
func (r *reader) missing() *wire.Partition {
	for _, topic := range r.selection.topics {
		for _, index := range append([]int32{0}, r.selection.assigned[topic]...) {
			if p := (wire.Partition{Topic: topic, Index: index}); !r.topics.Has(p) {
				return &p
			}
		}
	}
	return nil
}

func (r *reader) explainMissing(ctx context.Context, p wire.Partition) error {
	if topic, exists := r.topics[p.Topic]; exists {
		return fault.Outage("the Kafka topic '%s' has no partition %d", p.Topic, p.Index).
			WithClass("KAFKA_TOPIC_NOT_FOUND").
			WithHint("Its partitions are 0 to %d. Correct 'assign'.", len(topic.Leaders)-1)
	}
	all, _ := r.client.Metadata(ctx, nil) // only for a suggestion
	return fault.Outage("the Kafka topic '%s' does not exist", p.Topic).WithClass("KAFKA_TOPIC_NOT_FOUND").WithHint("%s",
		cmp.Or(fault.DidYouMean(p.Topic, slices.Collect(maps.Keys(all))), "Create it, or correct its name."))
}

// lookUpTopics returns the selected topics, and for how long they count as fresh. It is safe for concurrent use.
func (r *reader) lookUpTopics(ctx context.Context) (wire.Topics, time.Duration, error) {
	began := time.Now()
	topics, err := r.client.Metadata(ctx, r.selection.topics)
	if err != nil {
		return nil, 0, err
	}
	for name, topic := range topics {
		internal := topic.Internal || strings.HasPrefix(name, connection.MarkerPrefix)
		if !r.selection.hasTopic(name) || internal && r.selection.pattern != nil {
			delete(topics, name)
		} else if topic.Err != nil {
			return nil, 0, fmt.Errorf("topic '%s': %w", name, topic.Err)
		}
	}
	// A pattern lists every topic of the cluster, so a slow answer is asked for less often.
	return topics, max(r.metadataAge, min(50*time.Since(began), 30*r.metadataAge)), nil
}

func (r *reader) refresh(ctx context.Context) error {
	topics, age, err := r.lookUpTopics(ctx)
	if err != nil {
		return err
	}
	if !topics.Equal(r.topics) {
		r.closeTail()
		clear(r.epochEnds)
	}
	maps.DeleteFunc(r.feeds, func(p wire.Partition, f *feed) bool {
		return !topics.Has(p) || topics[p.Topic].ID != f.topicID || topics.Epoch(p) != f.epoch
	})
	r.topics, r.partitions, r.freshUntil = topics, r.selection.partitions(topics), time.Now().Add(age)
	return nil
}

// confirm refreshes the topics unless all is well, and does so again after a while before bad news is believed.
func (r *reader) confirm(ctx context.Context, well func() bool) error {
	if r.topics != nil && well() && time.Now().Before(r.freshUntil) {
		return nil
	}
	if err := r.refresh(ctx); err != nil || well() {
		return err
	}
	if err := backoff.Sleep(ctx, settleTime); err != nil {
		return err
	}
	return r.refresh(ctx)
}

// retry calls try until it succeeds, with topics that are fresh, and newly fetched after each failure.
func (r *reader) retry(ctx context.Context, doing string, try func() error) error {
	return r.client.Retry(ctx, doing, wire.Forever, func() error {
		err := r.confirm(ctx, func() bool { return true })
		if err == nil {
			err = try()
		}
		if err != nil {
			r.freshUntil = time.Time{}
		}
		return err
	})
}

func (r *reader) list(ctx context.Context, times wire.Offsets) (wire.Offsets, error) {
	return r.client.ListOffsets(ctx, r.topics, r.isolation, times)
}

// Earliest implements gauge.Expirer.
func (r *reader) Earliest(ctx context.Context) (offsets.Position, error) {
	topics, _, err := r.lookUpTopics(ctx)
	if err != nil {
		return nil, err
	}
	found, err := r.client.ListOffsets(ctx, topics, r.isolation, wire.Each(r.selection.partitions(topics), wire.Earliest))
	earliest := offsets.Position{}
	for p, offset := range found {
		earliest[p.String()] = offset
	}
	return earliest, err
}

func (r *reader) Committed(_ context.Context, ranges []offsets.Range) { r.committer.advance(ranges) }

func (r *reader) Close() error {
	r.names.report(r.log)
	r.closeTail()
	r.surplus.Resize(0)
	r.committer.close()
	r.client.Close()
	return nil
}
