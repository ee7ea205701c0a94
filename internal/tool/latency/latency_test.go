package latency

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mbatch-engine/mbatch/internal/tool/broker"
)

const stall = 400 * time.Millisecond

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestMain(m *testing.M) {
	switch os.Args[len(os.Args)-1] {
	case "copy":
		copyRecords(os.Args[1], os.Args[2], os.Args[3])
	case "fail":
		fmt.Println("ready")
		fmt.Fprintln(os.Stderr, "out of ink")
		os.Exit(3)
	default:
		m.Run()
	}
}

// copyRecords is an engine that stalls at its first record, and commits only at the end.
func copyRecords(address, in, out string) {
	ctx := context.Background()
	client := must(kgo.NewClient(kgo.SeedBrokers(address), kgo.ConsumeTopics(in), kgo.DefaultProduceTopic(out), kgo.TransactionalID("t")))
	must(0, client.BeginTransaction())
	fmt.Println("ready")
	for copied := 0; copied < 500; {
		records := client.PollFetches(ctx).Records()
		if copied == 0 {
			time.Sleep(stall)
		}
		for _, record := range records {
			client.Produce(ctx, kgo.SliceRecord(record.Value), nil)
		}
		copied += len(records)
	}
	must(io.Copy(io.Discard, os.Stdin))
	must(0, errors.Join(client.Flush(ctx), client.EndTransaction(ctx, kgo.TryCommit)))
}

func measure(t *testing.T, engine string) (Result, error) {
	embedded := must(broker.Start("127.0.0.1:0"))
	defer embedded.Close()
	setup := Setup{
		Client: []kgo.Opt{kgo.SeedBrokers(embedded.Addr())}, Partitions: 2, Outputs: 1, Rate: 500, Duration: time.Second,
		Inputs: []Records{func(dst []byte, _ int, _ time.Time) []byte { return append(dst, '{') }}, Log: slog.Default(),
	}
	result, err := Measure(t.Context(), setup, func(topics Topics) Engine {
		return Engine{Command: exec.Command(os.Args[0], embedded.Addr(), topics.In[0], topics.Out[0], engine)}
	})
	admin := must(kadm.NewOptClient(setup.Client...))
	defer admin.Close()
	if left := must(admin.ListTopics(t.Context())); len(left) > 0 {
		t.Errorf("%v are left", left.Names())
	}
	return result, err
}

// Only lower bounds are checked, which no slow machine can break.
func TestAStallAndALateCommitAreCounted(t *testing.T) {
	r := must(measure(t, "copy"))
	if r.Uncommitted.Rows != 500 || r.Committed.Rows != 500 || !r.Drained {
		t.Errorf("%d and %d rows", r.Uncommitted.Rows, r.Committed.Rows)
	}
	// The records that were due during the stall waited for its end: a fifth of all, for half its length or more.
	if got := r.Uncommitted.Quantile(0.81); got < stall/2 {
		t.Errorf("p81 is %v", got)
	}
	if got := r.Committed.Quantile(0.5); got < 490*time.Millisecond {
		t.Errorf("the committed median is %v", got)
	}
	plot := string(Plot("a < b", time.Second, []Series{{"<x>", r}, {"none", Result{Uncommitted: &Observed{}, Committed: &Observed{}}}}))
	if err := xml.Unmarshal([]byte(plot), new(any)); err != nil || strings.Contains(plot, "NaN") || strings.Contains(plot, "Inf") {
		t.Errorf("%v in %s", err, plot)
	}
}

func TestAnEngineThatFailsEndsTheRun(t *testing.T) {
	_, err := measure(t, "fail")
	if failure, ok := errors.AsType[*EngineError](err); !ok || *failure != (EngineError{3, "out of ink"}) {
		t.Error(err)
	}
}

func TestQuantiles(t *testing.T) {
	var h Histogram
	for n := range 100_000 {
		h.add(time.Duration(n+1) * 10 * time.Microsecond)
	}
	for _, share := range []float64{0.001, 0.5, 0.99, 1} {
		if got := h.Quantile(share).Seconds(); got < share || got > 1.011*share {
			t.Errorf("quantile %v is %v", share, got)
		}
	}
}

func TestAchievedRate(t *testing.T) {
	for _, c := range []struct {
		length, period time.Duration
		speed          float64
	}{
		{5 * time.Second, time.Millisecond, 1}, {5 * time.Second, time.Second, 1}, {time.Second, time.Second, 1},
		{5 * time.Second, time.Millisecond, 0.5}, {10 * time.Second, 100 * time.Millisecond, 0.9},
	} {
		o := &observer{window: window{length: c.length, rate: 1000}}
		for scheduled := time.Duration(0); scheduled < c.length; scheduled += time.Millisecond {
			processed := time.Duration(float64(scheduled)/c.speed) + 600*time.Millisecond
			o.observe("t", scheduled, processed.Truncate(c.period)+c.period)
		}
		if got := o.achievedRate(o.window, c.period) / 1000; got < c.speed-0.02 || got > c.speed+0.02 {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestARowOfAnAggregateStandsForTheRecordsBeforeIt(t *testing.T) {
	o := &observer{window: window{length: time.Second, rate: 1000}, summarizes: true, covered: map[string]int64{}}
	o.observe("t", -time.Second, 0)
	o.observe("t", 499*time.Millisecond, 500*time.Millisecond)
	o.observe("t", 400*time.Millisecond, 600*time.Millisecond)
	o.observe("t", 2*time.Second, 2*time.Second)
	if o.Rows != 2 || o.Count != 1000 || o.Max != 1500*time.Millisecond || o.Quantile(0.25) < 250*time.Millisecond {
		t.Errorf("%d rows for %d records, with p25 %v and at most %v", o.Rows, o.Count, o.Quantile(0.25), o.Max)
	}
}
