package batch_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mbatch-engine/mbatch/batch"
	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/dataframe"
	"github.com/mbatch-engine/mbatch/internal/tool/broker"
	"github.com/mbatch-engine/mbatch/sinks"
	"github.com/mbatch-engine/mbatch/sources"
)

// switchedSink discards its rows, and can be taken down.
type switchedSink struct {
	sinks.Blackhole
	connector.Output
	down *atomic.Bool
}

func (s switchedSink) Open(ctx context.Context, spec connector.WriteSpec) (_ connector.Output, err error) {
	s.Output, err = s.Blackhole.Open(ctx, spec)
	return s, err
}

func (s switchedSink) Begin(ctx context.Context, epoch connector.Epoch) (connector.Transaction, error) {
	if s.down.Load() {
		return nil, connector.ErrUnavailable
	}
	return s.Output.Begin(ctx, epoch)
}

func TestTheRetentionMarginShrinksWhileASinkIsDown(t *testing.T) {
	embedded, err := broker.Start("127.0.0.1:0", broker.Topic{Name: "t", Partitions: 1})
	if err != nil {
		t.Fatal(err)
	}
	defer embedded.Close()
	client, _ := kgo.NewClient(kgo.SeedBrokers(embedded.Addr()), kgo.DefaultProduceTopic("t"), kgo.ProducerLinger(0))
	defer client.Close()
	rows := dataframe.NewSession().ReadStream(sources.Kafka{Brokers: []string{embedded.Addr()}, Topics: []string{"t"}}, "n INT")
	sink := switchedSink{down: &atomic.Bool{}}
	query, err := batch.Start(t.Context(), batch.Options{Checkpoint: t.TempDir(), Log: slog.New(slog.DiscardHandler)}, rows.WriteTo(sink))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = query.Stop() }()
	produce := func(records int) (err error) {
		for range records {
			err = errors.Join(err, client.ProduceSync(t.Context(), kgo.StringRecord("{}")).FirstErr())
		}
		return err
	}
	await := func(margin int, err error) {
		t.Helper()
		want := fmt.Sprintf("map[kafka[t]:map[t:map[0:%d]]]", margin)
		for began := time.Now(); fmt.Sprint(query.Status().RetentionMargins) != want; time.Sleep(5 * time.Millisecond) {
			if err != nil || time.Since(began) > time.Minute {
				t.Fatalf("got %v, %v; want %s", query.Status().RetentionMargins, err, want)
			}
		}
	}
	await(0, nil)
	await(10, errors.Join(produce(10), query.ProcessAllAvailable(t.Context())))
	if got := query.LastProgress().Sources[0].RetentionMargin["t"]["0"]; got != 10 {
		t.Errorf("the progress has a margin of %d", got)
	}
	sink.down.Store(true)
	var before kadm.Offsets
	before.AddOffset("t", 0, 7, -1)
	_, err = kadm.NewClient(client).DeleteRecords(t.Context(), before)
	await(3, errors.Join(err, produce(5)))
}
