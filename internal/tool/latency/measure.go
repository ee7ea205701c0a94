// Package latency measures how long records take through a stream processor, from Kafka to Kafka.
//
// It knows no engine. The load is open-loop: each record carries the time at which it was due to be sent, and latency
// runs from then until a consumer has it, so a stall anywhere, the load's own included, is counted.
package latency

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/mbatch-engine/mbatch/internal/fault"
)

// Field is the JSON field of each input record that has its scheduled time, in microseconds since 1970.
// The engine must copy it to its JSON output.
const Field = "mbatch_scheduled"

const (
	requestTimeout = 15 * time.Second
	leastPatience  = 30 * time.Second
)

// Setup describes one measurement.
type Setup struct {
	Client     []kgo.Opt // how to reach the cluster
	Partitions int       // of each topic
	Inputs     []Records // one for each input topic; they share the rate
	Outputs    int       // the number of output topics
	Rate       int       // records a second
	// The load runs for WarmUp, and is then measured for Duration.
	WarmUp, Duration time.Duration
	// Period is the time between the engine's commits. The load runs so much longer than is measured.
	Period time.Duration
	// Summarizes says that an output row stands for many records, and has the latest of their times.
	// A record's latency then runs until the first row with its time or a later one.
	Summarizes bool
	Log        *slog.Logger
}

// Topics are the scratch topics of one measurement.
type Topics struct {
	In, Out []string
	// Spare is a name for one that the engine may create for itself. It is deleted with the others.
	Spare string
}

// Measure makes scratch topics, starts the engine that launch describes, runs the load through it, and removes them.
func Measure(ctx context.Context, setup Setup, launch func(Topics) Engine) (Result, error) {
	admin, err := kadm.NewOptClient(setup.Client...)
	if err != nil {
		return Result{}, err
	}
	defer admin.Close()
	topics, err := createTopics(ctx, admin, setup)
	if err != nil {
		return Result{}, err
	}
	defer deleteTopics(admin, topics, setup.Log)
	engine, err := launch(topics).start(ctx)
	if err != nil {
		return Result{}, err
	}
	defer engine.kill()

	begin := time.Now()
	measured := window{from: begin.Add(setup.WarmUp), length: setup.Duration, rate: setup.Rate}
	var observers []*observer
	for _, isolation := range []kgo.IsolationLevel{kgo.ReadUncommitted(), kgo.ReadCommitted()} {
		o, err := newObserver(setup, topics.Out, isolation, measured)
		if err != nil {
			return Result{}, err
		}
		defer o.client.Close()
		observers = append(observers, o)
	}
	loaded := setup.WarmUp + setup.Duration + setup.Period
	group, groupCtx := errgroup.WithContext(ctx)
	observing, stopObserving := context.WithCancel(groupCtx)
	defer stopObserving()
	for _, o := range observers {
		group.Go(func() error { return o.run(observing) })
	}
	result := Result{Uncommitted: &observers[0].Observed, Committed: &observers[1].Observed}
	group.Go(func() error {
		defer stopObserving()
		loading, cancel := engine.whileRunning(groupCtx)
		defer cancel()
		err := runLoad(loading, setup, topics.In, begin, loaded, measured, &result.LoadDelay)
		if err != nil {
			return cmp.Or(context.Cause(loading), err)
		}
		patience := max(leastPatience, 3*loaded)
		if result.Drained, err = engine.stop(groupCtx, patience); err != nil || !result.Drained {
			return err
		}
		return awaitEnds(groupCtx, admin, topics.Out, observers, patience)
	})
	if err := cmp.Or(group.Wait(), ctx.Err()); err != nil {
		return Result{}, err
	}
	result.Cores = engine.processorTime().Seconds() / loaded.Seconds()
	result.AchievedRate = result.Uncommitted.achievedRate(measured, setup.Period)
	return result, nil
}

func createTopics(ctx context.Context, admin *kadm.Client, setup Setup) (Topics, error) {
	prefix := "mbatch-compare-" + strings.ToLower(rand.Text()[:12])
	t := Topics{Spare: prefix + "-markers"}
	for i := range setup.Inputs {
		t.In = append(t.In, fmt.Sprint(prefix, "-in-", i))
	}
	for i := range setup.Outputs {
		t.Out = append(t.Out, fmt.Sprint(prefix, "-out-", i))
	}
	limited, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	const clusterDefault = -1
	created, err := admin.CreateTopics(limited, int32(setup.Partitions), clusterDefault, nil, slices.Concat(t.In, t.Out)...)
	if err == nil {
		if err = created.Error(); err != nil {
			deleteTopics(admin, t, setup.Log)
		}
	}
	if err != nil {
		return t, fault.Outage("cannot create the scratch topics %s-…: %w", prefix, err).
			WithHint("Check that the broker is running, and that the user may create and delete topics.")
	}
	return t, nil
}

func deleteTopics(admin *kadm.Client, t Topics, log *slog.Logger) {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	deleted, err := admin.DeleteTopics(ctx, slices.Concat(t.In, t.Out, []string{t.Spare})...)
	delete(deleted, t.Spare) // which may never have been made
	if err = cmp.Or(err, deleted.Error()); err != nil {
		log.Warn("cannot delete the scratch topics", "like", t.Spare, "error", err)
	}
}

// awaitEnds returns once the observers have read all that the engine wrote.
func awaitEnds(ctx context.Context, admin *kadm.Client, topics []string, observers []*observer, patience time.Duration) error {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	ends, err := admin.ListEndOffsets(limited, topics...)
	err = cmp.Or(err, ends.Error())
	for err == nil && slices.ContainsFunc(observers, func(o *observer) bool { return !o.hasReached(ends) }) {
		select {
		case <-time.After(5 * time.Millisecond):
		case <-limited.Done():
			err = errors.New("the consumers did not get to its end")
		}
	}
	if err != nil {
		return fault.Outage("cannot read the output: %w", err)
	}
	return nil
}
