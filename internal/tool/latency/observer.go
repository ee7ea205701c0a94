package latency

import (
	"bytes"
	"context"
	"math"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mbatch-engine/mbatch/internal/fault"
)

// observer is a consumer of the output that notes when it gets each record.
type observer struct {
	Observed
	client     *kgo.Client
	window     window
	summarizes bool
	covered    map[string]int64 // by topic: how many of the window's records its rows have stood for

	mutex     sync.Mutex
	positions kadm.Offsets
}

func newObserver(setup Setup, topics []string, isolation kgo.IsolationLevel, w window) (*observer, error) {
	fetchBytes := max(int32(w.rate), 64<<10) // some milliseconds' worth
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.ConsumeTopics(topics...), kgo.FetchIsolationLevel(isolation), kgo.KeepControlRecords(), kgo.FetchMaxWait(time.Second),
		// A large commit is read in pieces, so that its first records do not wait for its last, nor the load and the
		// other consumer for the broker.
		kgo.FetchMaxBytes(fetchBytes), kgo.FetchMaxPartitionBytes(fetchBytes),
	}, setup.Client...)...)
	return &observer{client: client, window: w, summarizes: setup.Summarizes, covered: map[string]int64{}}, err
}

// run observes until the context ends.
func (o *observer) run(ctx context.Context) error {
	for {
		fetches := o.client.PollFetches(ctx)
		seen := time.Since(o.window.from)
		if ctx.Err() != nil {
			return nil
		}
		if err := fetches.Err(); err != nil && !kerr.IsRetriable(err) {
			return fault.Outage("cannot read the output: %w", err)
		}
		o.mutex.Lock()
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			for _, record := range p.Records {
				if micros, ok := scheduledTime(record.Value); ok && !record.Attrs.IsControl() {
					o.observe(p.Topic, time.Duration(micros-o.window.from.UnixMicro())*time.Microsecond, seen)
				}
			}
			if len(p.Records) > 0 {
				o.positions.AddOffset(p.Topic, p.Partition, p.Records[len(p.Records)-1].Offset+1, -1)
			}
		})
		o.mutex.Unlock()
	}
}

// observe takes a row. Both times count from the start of the window.
func (o *observer) observe(topic string, scheduled, seen time.Duration) {
	w := o.window
	if scheduled >= 0 && scheduled < w.length {
		o.Rows++
	}
	if !o.summarizes {
		o.add(w, scheduled, seen)
		return
	}
	reached := int64(math.Floor(min(scheduled, w.length).Seconds()*float64(w.rate))) + 1
	for n := o.covered[topic]; n < reached; n++ {
		o.add(w, time.Duration(float64(n)/float64(w.rate)*1e9), seen)
	}
	o.covered[topic] = max(o.covered[topic], reached)
}

var fieldStart = []byte(`"` + Field + `":`)

func scheduledTime(value []byte) (micros int64, ok bool) {
	at := bytes.LastIndex(value, fieldStart)
	if at < 0 {
		return 0, false
	}
	for _, c := range bytes.TrimLeft(value[at+len(fieldStart):], " ") {
		if c < '0' || c > '9' {
			break
		}
		micros, ok = 10*micros+int64(c-'0'), true
	}
	return micros, ok
}

func (o *observer) hasReached(ends kadm.ListedOffsets) bool {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	reached := true
	ends.Each(func(end kadm.ListedOffset) {
		position, _ := o.positions.Lookup(end.Topic, end.Partition)
		reached = reached && position.At >= end.Offset
	})
	return reached
}
