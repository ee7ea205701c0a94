package source

import (
	"context"
	"maps"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/offsets"
)

// emptyFetches answers each fetch for which when holds with no records, from a log that ends at 5.
func (c *cluster) emptyFetches(preferred int32, when func() bool) {
	c.fake.ControlKey(kmsg.Fetch.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		if c.fake.KeepControl(); !when() {
			return nil, nil, false
		}
		response := r.ResponseKind().(*kmsg.FetchResponse)
		response.Topics = []kmsg.FetchResponseTopic{{
			TopicID:    r.(*kmsg.FetchRequest).Topics[0].TopicID,
			Partitions: []kmsg.FetchResponseTopicPartition{{HighWatermark: 5, LastStableOffset: 5, PreferredReadReplica: preferred}},
		}}
		return response, nil, true
	})
}

func TestEmptyFetchesSkipNothing(t *testing.T) {
	t.Parallel()
	for _, policy := range []string{"delete", "compact"} {
		c := fakeCluster(t).create(1, "cleanup.policy", policy)
		c.produce(0, 0, 5)
		var fetches atomic.Int64
		c.emptyFetches(-1, func() bool { return fetches.Add(1) <= 5 })
		c.open(lenient).expect(numbers(0, 5)...)
	}
}

// Before Kafka 4.0, compaction could leave no batch at all between an offset and the end of the log.
func TestGapAtTheEnd(t *testing.T) {
	t.Parallel()
	c := fakeCluster(t).create(1, "cleanup.policy", "compact")
	c.send(c.producer, &kgo.Record{Timestamp: time.Now().Add(time.Minute)})
	c.produce(0, 1, 5)
	c.emptyFetches(-1, func() bool { return true })
	q := c.openWith(nil, specOf(numberField), offsets.Position{c.topic + ":0": 1})
	if q.expect(); q.position[c.topic+":0"] != 5 {
		t.Fatalf("stopped at %v", q.position)
	}
}

func TestPreferredReadReplica(t *testing.T) {
	t.Parallel()
	c := fakeCluster(t, kfake.NumBrokers(2)).create(1)
	c.produce(0, 0, 5)
	leader := c.fake.LeaderFor(c.topic, 0)
	c.fake.SetFollowers(c.topic, 0, []int32{1 - leader})
	var redirects atomic.Int64
	c.emptyFetches(1-leader, func() bool { return c.fake.CurrentNode() == leader && redirects.Add(1) > 0 })
	c.open(nil).expect(numbers(0, 5)...)

	idle := c.open(opts{"startingOffsets": "latest"})
	idle.plan(connector.PlanRequest{Wait: 400 * time.Millisecond})
	c.produce(0, 5, 6)
	if idle.expect("5"); redirects.Load() != 2 {
		t.Errorf("two readers were redirected %d times", redirects.Load())
	}
}

// cutLog elects a new leader, which says that its log parts from the old one's at an offset.
func (c *cluster) cutLog(at int64) {
	c.fake.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		c.fake.KeepControl()
		response := r.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{
			Topic: c.topic, Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: at}},
		}}
		return response, nil, true
	})
	c.check(c.fake.MoveTopicPartition(c.topic, 0, 1-c.fake.LeaderFor(c.topic, 0)))
}

func TestLogThatWasCutAndHasGrownAgain(t *testing.T) {
	t.Parallel()
	c := fakeCluster(t, kfake.NumBrokers(2)).create(1)
	c.produce(0, 0, 5)
	running, partition := c.open(opts{"kafka.metadata.max.age.ms": "3600000"}), c.topic+":0"
	step, unread := running.plan(connector.PlanRequest{}), running.restart(nil)
	running.expect(numbers(0, 5)...)
	c.cutLog(3)
	c.produce(0, 5, 8)

	for _, err := range []error{running.catchUp(), running.restart(nil).catchUp(), unread.restart(nil).run(step)} {
		wantFault(t, err, fault.KindData, "cut at offset 3", "failOnDataLoss")
	}
	resumed := running.restart(lenient)
	resumed.expect(numbers(3, 8)...)
	resumed.restart(nil).expect()
	replayed := unread.restart(lenient)
	c.check(replayed.run(step))
	replayed.expect(numbers(0, 8)...)

	// An offset that was set by hand, or stored with no epoch, is taken as it is.
	set := maps.Clone(running.position)
	set[partition] = 6
	for _, position := range []offsets.Position{set, {partition: 6}} {
		c.openWith(nil, specOf(numberField), position).expect("6", "7")
	}
	ahead := offsets.Position{partition: 6, epochNote(partition): encodeEpoch(9, 6)}
	wantFault(t, c.openWith(nil, specOf(numberField), ahead).catchUp(), fault.KindData, "replaced by an older one")
}

func openTransaction(c *cluster) {
	c.create(1, "retention.ms", "-1")
	producer := c.client(kgo.TransactionalID(c.topic))
	write := func(client *kgo.Client, n int) {
		c.send(client, &kgo.Record{Value: numbered(0, n, n+1)[0].Value, Timestamp: time.UnixMilli(int64(1000 * (n + 1)))})
	}
	write(c.producer, 0)
	c.check(producer.BeginTransaction())
	write(producer, 1)
	write(c.producer, 2)
	write(c.producer, 3)

	started := c.open(opts{"startingTimestamp": "3000"})
	drain := func(q *query) (offsets.Step, error) {
		return q.Plan(context.WithoutCancel(c.Context()), connector.PlanRequest{From: q.position, Drain: true})
	}
	var streams []*query
	for _, end := range []string{"4000", "9000"} {
		q := c.open(opts{"endingTimestamp": end})
		if q.expect("0"); q.Reader.(connector.Finisher).Finished() {
			c.Fatalf("finished before %s, with a transaction open", end)
		}
		streams = append(streams, q)
		_, err := drain(c.open(opts{"endingTimestamp": end, "static": "true", "kafka.request.timeout.ms": "300"}))
		wantFault(c, err, fault.KindOutage, "open at offset 1")
	}
	static, planned := c.open(opts{"endingTimestamp": "4000", "static": "true"}), make(chan offsets.Step)
	go func() { planned <- must(drain(static)) }()
	c.eventually("the table waits", func() bool { return static.log.has("open transaction") })
	c.check(producer.EndTransaction(c.Context(), kgo.TryCommit))
	c.check(static.run(<-planned))
	static.expect("0", "1", "2")
	started.expect("2", "3")
	streams[0].expect("1", "2")
	if streams[1].expect("1", "2", "3"); !streams[1].Reader.(connector.Finisher).Finished() {
		c.Fatal("not finished after the commit")
	}
}

func TestColumnsThatNoRecordHas(t *testing.T) {
	t.Parallel()
	c := fakeCluster(t).create(1)
	c.produce(0, 0, 300)
	static, id := opts{"static": "true"}, types.Field{Name: "id", Type: types.Int}
	wantFault(t, c.openWith(static, specOf([]types.Field{id}), nil).catchUp(), fault.KindData, "their keys are n", "allowMissingColumns")
	c.check(c.openWith(with(static, "allowMissingColumns", "true"), specOf([]types.Field{id}), nil).catchUp())
	q := c.openWith(static, specOf([]types.Field{id, numberField[0]}), nil)
	c.check(q.catchUp())
	if c.check(q.Close()); !q.log.has("columns=id") {
		t.Error("no warning")
	}
}
