package latency

import (
	"context"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mbatch-engine/mbatch/internal/fault"
)

// Records appends the start of the nth record of a topic: a JSON object up to where another field can follow.
type Records func(dst []byte, n int, scheduled time.Time) []byte

const (
	// tick is the least time between two sends. The wait for it counts as latency.
	tick = 500 * time.Microsecond
	// mostPerSend bounds the records that are made at once, when the load has fallen behind.
	mostPerSend = 4096
)

// window is the stretch of the schedule that is measured.
type window struct {
	from   time.Time
	length time.Duration
	rate   int
}

// runLoad sends each record when it is due, or as soon after as it can, and notes how late those in the window were.
func runLoad(ctx context.Context, setup Setup, topics []string, begin time.Time, length time.Duration, w window, delays *Histogram) error {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.RecordPartitioner(kgo.RoundRobinPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerLinger(0), kgo.MaxBufferedRecords(1 << 18), kgo.UnknownTopicRetries(50),
	}, setup.Client...)...)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	answered := func(_ *kgo.Record, err error) {
		if err != nil {
			fail(fault.Outage("cannot send the load: %w", err))
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, 4*length+leastPatience,
		fault.Outage("the broker does not take the load").WithHint("Check that it is running, or lower the rate."))
	defer cancel()

	total, size := int(length.Seconds()*float64(setup.Rate)), 0
	dueAt := func(n int) time.Time { return begin.Add(time.Duration(float64(n) / float64(setup.Rate) * 1e9)) }
	for next := 0; next < total && ctx.Err() == nil; {
		now := time.Now()
		due := min(int(now.Sub(begin).Seconds()*float64(setup.Rate))+1, total, next+mostPerSend)
		records := make([]kgo.Record, max(due-next, 0))
		data := make([]byte, 0, len(records)*(size+size/4))
		for i := range records {
			n, start := next+i, len(data)
			scheduled := dueAt(n)
			data = append(setup.Inputs[n%len(topics)](data, n/len(topics), scheduled), `"`+Field+`":`...)
			data = append(strconv.AppendInt(data, scheduled.UnixMicro(), 10), '}')
			records[i], size = kgo.Record{Topic: topics[n%len(topics)], Value: data[start:], Timestamp: scheduled}, len(data)-start
			if offset := scheduled.Sub(w.from); offset >= 0 && offset < w.length {
				delays.add(now.Sub(scheduled))
			}
		}
		for i := range records {
			client.Produce(ctx, &records[i], answered)
		}
		if next += len(records); len(records) < mostPerSend {
			time.Sleep(max(time.Until(now.Add(tick)), time.Until(dueAt(next))))
		}
	}
	_ = client.Flush(ctx) // it fails only with the context
	return context.Cause(ctx)
}
