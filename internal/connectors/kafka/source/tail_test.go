package source

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

var patient = connector.PlanRequest{Wait: time.Minute}

func (q *query) reader() *reader { return q.Reader.(*reader) }

// follow returns once the reader has a standing fetch.
func (q *query) follow() *query {
	q.eventually("the tail runs", func() bool {
		q.check(q.run(q.plan(connector.PlanRequest{Wait: time.Millisecond})))
		return !q.reader().tail.ended()
	})
	return q
}

// await plans and reads, always waiting, until there are so many rows.
func (q *query) await(rows int, request connector.PlanRequest) {
	q.Helper()
	for len(q.rows) < rows {
		step := q.plan(request)
		if isEmpty(step) {
			q.Fatalf("only %d rows of %d came", len(q.rows), rows)
		}
		q.check(q.run(step))
	}
}

// following writes committed, aborted and plain records beside a reader that waits, with little memory,
// small budgets and abandoned epochs, so that it changes between the tail and fetching for itself.
func following(c *cluster) {
	const partitions, rounds = 3, 60
	c.create(partitions)
	spec := specOf(numberField, "partition")
	spec.Memory = 16 << 10
	q := c.openWith(opts{"kafka.metadata.max.age.ms": "200"}, spec, nil).follow()
	random, want, next := rand.New(rand.NewPCG(1, 2)), []string(nil), 0
	transactional := c.client(kgo.TransactionalID(c.topic), kgo.ConcurrentTransactionsBackoff(time.Millisecond))
	for range rounds {
		partition, count, kind := random.Int32N(partitions), 1+random.IntN(1+random.IntN(2)*900), random.IntN(4)
		records := numbered(partition, next, next+count)
		if kind < 2 {
			c.check(transactional.BeginTransaction())
			c.send(transactional, records...)
			c.check(transactional.EndTransaction(c.Context(), kind == 1))
		} else {
			c.send(c.producer, records...)
		}
		for ; count > 0; count, next = count-1, next+1 {
			if kind > 0 {
				want = append(want, fmt.Sprint(next, "|", partition))
			}
		}
		if random.IntN(4) == 0 {
			step := q.plan(connector.PlanRequest{Wait: tailPause})
			c.check(q.Read(c.Context(), step.Ranges, func(connector.Split) error { return nil }))
		}
		if random.IntN(3) > 0 {
			q.await(len(want), connector.PlanRequest{Wait: time.Minute, Budget: random.Int64N(3) * 150})
		}
	}
	q.await(len(want), patient)
	byPartition := func(a, b string) int { return strings.Compare(a[len(a)-1:], b[len(b)-1:]) }
	slices.SortStableFunc(q.rows, byPartition)
	slices.SortStableFunc(want, byPartition)
	q.expect(want...)
}

func followingChanges(c *cluster) {
	q := c.create(1).open(opts{"kafka.metadata.max.age.ms": "100"}).follow()
	c.check(must(c.admin.CreatePartitions(c.Context(), 1, c.topic)).Error())
	c.eventually("the partition appears", func() bool {
		return len(must(c.admin.ListTopics(c.Context(), c.topic))[c.topic].Partitions) == 2
	})
	c.send(c.client(), numbered(1, 0, 2)...)
	q.await(2, patient)
	q.follow().deleteTopic()
	c.create(2).produce(1, 2, 9)
	step, err := q.Plan(c.Context(), connector.PlanRequest{From: q.position, Wait: time.Minute})
	if err == nil { // the metadata may not be due yet
		err = q.run(step)
	}
	wantFault(c, err, fault.KindData, "was deleted")
}

func TestAReaderThatWaitsOnlyFetches(t *testing.T) {
	t.Parallel()
	c := fakeCluster(t, kfake.NumBrokers(1)).create(4)
	q := c.open(opts{"kafka.metadata.max.age.ms": "3600000"}).follow()
	var lists atomic.Int64
	c.fake.ControlKey(kmsg.ListOffsets.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		c.fake.KeepControl()
		lists.Add(1)
		return nil, nil, false
	})
	fetches, began := c.countFetches(), time.Now()
	const records = 100
	for n := range records {
		c.produce(int32(n%4), n, n+1)
		q.await(n+1, patient)
	}
	for range 20 {
		q.plan(connector.PlanRequest{Wait: 10 * time.Millisecond})
	}
	// A machine that stalls makes polls expire, and the reader doubt them.
	expired := int64(time.Since(began) / (tailTrust / 2))
	if fetches.Load() > records+1+expired || lists.Load() > expired {
		t.Errorf("%d records took %d fetches and %d lists of offsets", records, fetches.Load(), lists.Load())
	}
	q.expect(numbers(0, records)...)
}

// What has not arrived is lag, or the watermark would pass it.
func TestRecordsOnTheirWayAreLag(t *testing.T) {
	t.Parallel()
	c := fakeCluster(t, kfake.NumBrokers(1)).create(2)
	q := c.open(opts{"kafka.metadata.max.age.ms": "3600000"}).follow()
	plain, transactional := kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.TransactionalID("t")
	client := c.client(plain, transactional, kgo.ProducerBatchMaxBytes(64<<10))
	c.check(client.BeginTransaction())
	const records = 200_000 // more than one fetch takes
	c.send(client, slices.Concat(numbered(0, 0, records), numbered(1, 0, 1))...)
	c.check(client.EndTransaction(t.Context(), kgo.TryCommit))
	for read := int64(0); read < records+3; {
		step := q.plan(patient)
		if read += step.Len(); read+step.Lag() != records+3 {
			t.Fatalf("after %d offsets the lag is %d", read, step.Lag())
		}
		c.check(q.run(step))
	}
}

func TestASilentBrokerHoldsTheOthersBack(t *testing.T) {
	t.Parallel()
	c := fakeCluster(t, kfake.NumBrokers(2)).create(2)
	for partition := range int32(2) {
		c.check(c.fake.MoveTopicPartition(c.topic, partition, partition))
	}
	q := c.open(opts{"kafka.metadata.max.age.ms": "3600000"}).follow()
	c.fake.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		c.fake.KeepControl()
		return nil, nil, c.fake.CurrentNode() == 1 // handled, and never answered
	})
	time.Sleep(2 * tailTrust)
	c.produce(1, 0, 1)
	c.produce(0, 1, 2)
	if step := q.plan(patient); step.Len() != 2 {
		t.Fatalf("planned %v", step)
	}
}
