package source

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/offsets"
)

// scenarios hold on any broker: they run on the embedded one here, and on Apache Kafka in the integration tests.
var scenarios = map[string]func(*cluster){
	"codecs": codecs, "metadata": metadata, "transactions": transactions,
	"budget": budget, "start": starting, "end": ending, "wait": waiting, "growth": growth,
	"retention": retention, "deleted topic": deletedTopic, "recreated topic": recreatedTopic,
	"past the end": pastTheEnd, "missing topic": missingTopic, "group": group, "large records": largeRecords,
	"following": following, "following changes": followingChanges, "open transaction": openTransaction,
}

func TestScenarios(t *testing.T) {
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(fakeCluster(t))
		})
	}
}

var lenient = opts{"failOnDataLoss": "false"}

func codecs(c *cluster) {
	c.create(1)
	for i, codec := range []kgo.CompressionCodec{
		kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
	} {
		c.send(c.client(kgo.ProducerBatchCompression(codec)), numbered(0, i*5000, (i+1)*5000)...)
	}
	c.open(nil).expect(numbers(0, 25000)...)
	c.open(opts{"maxOffsetsPerTrigger": "777"}).expect(numbers(0, 25000)...)
}

func metadata(c *cluster) {
	at := time.Date(2024, 5, 6, 7, 8, 9, 123e6, time.UTC)
	c.create(2, "retention.ms", "-1").send(c.producer,
		&kgo.Record{Partition: 1, Timestamp: at, Key: []byte("k"), Value: []byte("v"),
			Headers: []kgo.RecordHeader{{Key: "a", Value: []byte("b")}, {Key: "null"}}},
		&kgo.Record{Partition: 1, Timestamp: at.Add(-time.Second), Key: []byte{}, Value: []byte{}},
		&kgo.Record{Partition: 1, Timestamp: at})
	spec := specOf([]types.Field{{Name: "text", Type: types.String}},
		"key", "value", "topic", "partition", "offset", "timestamp", "timestampType", "headers")
	c.openWith(opts{"format": "raw"}, spec, nil).expect(
		`v|aw==|dg==|`+c.topic+`|1|0|2024-05-06 07:08:09.123Z|0|[{"key":"a","value":"Yg=="},{"key":"null","value":null}]`,
		`|||`+c.topic+`|1|1|2024-05-06 07:08:08.123Z|0|(null)`,
		`(null)|(null)|(null)|`+c.topic+`|1|2|2024-05-06 07:08:09.123Z|0|(null)`)
}

func transactions(c *cluster) {
	c.create(1)
	a, b := c.client(kgo.TransactionalID(c.topic+"a")), c.client(kgo.TransactionalID(c.topic+"b"))
	begin := func(client *kgo.Client, from, to int) {
		c.check(client.BeginTransaction())
		c.send(client, numbered(0, from, to)...)
	}
	settle := func(end int64) {
		c.eventually("the markers are written", func() bool {
			stable, _ := must(c.admin.ListCommittedOffsets(c.Context(), c.topic)).Lookup(c.topic, 0)
			return stable.Offset == end
		})
	}
	begin(a, 0, 3)
	begin(b, 3, 6)
	c.produce(0, 6, 8)
	c.send(a, numbered(0, 8, 10)...)
	c.check(a.EndTransaction(c.Context(), kgo.TryAbort))
	c.check(b.EndTransaction(c.Context(), kgo.TryCommit))
	settle(12)
	begin(a, 10, 12)
	c.check(a.EndTransaction(c.Context(), kgo.TryCommit))
	settle(15)
	begin(b, 12, 14)
	c.produce(0, 14, 15)

	queries := []*query{c.open(nil), c.open(opts{"maxOffsetsPerTrigger": "1"})}
	for _, q := range queries {
		q.expect(numbers(3, 8, 10, 12)...)
	}
	// A reader that starts anywhere, and with nothing fetched before, still knows what was aborted.
	for from, want := range map[int][]string{1: numbers(3, 8, 10, 12), 9: numbers(10, 12), 14: nil, 16: nil} {
		c.open(opts{"startingOffsets": fmt.Sprintf(`{"%s":{"0":%d}}`, c.topic, from)}).expect(want...)
	}
	c.open(opts{"kafka.isolation.level": "read_uncommitted"}).expect(numbers(0, 15)...)
	c.check(b.EndTransaction(c.Context(), kgo.TryAbort))
	settle(19)
	for _, q := range queries {
		if q.expect("14"); q.position[c.topic+":0"] != 19 {
			c.Fatalf("stopped at %v, before the trailing marker", q.position)
		}
	}
}

func partitionRanges(step offsets.Step) []offsets.Range {
	return slices.DeleteFunc(slices.Clone(step.Ranges), func(r offsets.Range) bool { return offsets.IsNote(r.Partition) })
}

func budget(c *cluster) {
	c.create(3).produce(0, 0, 300)
	c.produce(2, 300, 301)
	q := c.open(opts{"maxOffsetsPerTrigger": "100"})
	want := []offsets.Range{{Partition: c.topic + ":0", To: 9, Lag: 291}, {Partition: c.topic + ":2", To: 1}}
	if got := partitionRanges(q.plan(connector.PlanRequest{Budget: 10})); !slices.Equal(got, want) {
		c.Fatalf("got %v, want %v", got, want)
	}
	drain := connector.PlanRequest{Budget: 1000, Drain: true, Wait: time.Hour}
	for _, want := range []int64{100, 100, 100, 1, 0} {
		step := q.plan(drain)
		if step.Len() != want || want <= 1 && step.Lag() != 0 {
			c.Fatalf("got %v, want %d offsets", step, want)
		}
		c.check(q.run(step))
		c.produce(1, 0, 1)
	}
}

func starting(c *cluster) {
	c.create(2, "retention.ms", "-1")
	for n, record := range numbered(0, 0, 5) {
		record.Timestamp = time.UnixMilli(int64(1000 * (n + 1)))
		c.send(c.producer, record)
	}
	c.open(opts{"startingOffsets": "latest"}).expect()
	c.open(opts{"startingOffsets": `{"` + c.topic + `":{"0":3,"1":-2}}`}).expect("3", "4")
	c.open(opts{"startingTimestamp": "2001", strategyOption: "latest"}).expect("2", "3", "4")
	c.open(opts{"assign": `{"` + c.topic + `":[0]}`, "startingTimestamp": "1970-01-01T00:00:05Z"}).expect("4")
	c.open(opts{"assign": `{"` + c.topic + `":[0]}`, "startingOffsetsByTimestamp": `{"` + c.topic + `":{"0":4000}}`}).
		expect("3", "4")
	for want, extra := range map[string]opts{
		strategyOption:     {"startingTimestamp": "2001"},
		"before its start": {"startingOffsets": "latest", "endingTimestamp": "2000"},
		c.topic + ":1]":    {"startingOffsets": `{"` + c.topic + `":{"0":3}}`},
	} {
		_, err := c.openWith(extra, specOf(nil), offsets.Position{}).Start(c.Context())
		wantFault(c, err, fault.KindScript, want)
	}
}

func ending(c *cluster) {
	c.create(1, "retention.ms", "-1")
	write := func(n int) {
		record := numbered(0, n, n+1)[0]
		record.Timestamp = time.UnixMilli(int64(1000 * (n + 1)))
		c.send(c.producer, record)
	}
	write(0)
	write(1)
	latest, timed := c.open(opts{"endingOffsets": "latest"}), c.open(opts{"endingTimestamp": "4000"})
	latest.expect("0", "1")
	timed.expect("0", "1")
	for n := 2; n < 6; n++ {
		write(n)
	}
	latest.expect()
	timed.expect("2")
	step := c.open(opts{"endingOffsets": `{"` + c.topic + `":{"0":4}}`}).plan(connector.PlanRequest{Budget: 3})
	if step.Len() != 3 || step.Lag() != 1 {
		c.Fatalf("got %v, want 3 offsets and a lag of 1", step)
	}
}

func waiting(c *cluster) {
	q := c.create(3).open(opts{"minOffsetsPerTrigger": "3"})
	planned := make(chan offsets.Step)
	await := func() {
		planned <- must(q.Plan(c.Context(), connector.PlanRequest{From: q.position, Wait: time.Minute}))
	}
	go await()
	c.produce(2, 0, 1)
	c.check(q.run(<-planned))
	c.produce(1, 1, 3)
	q.expect("0")
	if step := q.plan(connector.PlanRequest{Drain: true}); step.Len() != 2 {
		c.Fatalf("a drain planned %v", step)
	}
	go await()
	c.produce(1, 3, 4)
	c.check(q.run(<-planned))
	q.expect("1", "2", "3")

	q = q.restart(opts{"minOffsetsPerTrigger": "100", "maxTriggerDelay": "100ms"})
	for _, n := range []int{4, 5} {
		c.produce(0, n, n+1)
		c.check(q.run(q.plan(connector.PlanRequest{Wait: time.Minute})))
	}
	q.expect("4", "5")
}

func growth(c *cluster) {
	c.create(1).produce(0, 0, 2)
	q := c.open(opts{"subscribePattern": c.topic + "(-[a-z]+)?", "startingOffsets": "latest"})
	c.check(must(c.admin.CreatePartitions(c.Context(), 2, c.topic)).Error())
	c.eventually("the partitions appear", func() bool {
		return len(must(c.admin.ListTopics(c.Context(), c.topic))[c.topic].Partitions) == 3
	})
	c.send(c.client(), numbered(2, 2, 4)...)
	for suffix, n := range map[string]int{"-new": 4, "-0": 100} {
		other := connectTo(c.TB, c.address)
		other.topic = c.topic + suffix
		other.create(1).produce(0, n, n+1)
	}
	q.expectUnordered("2", "3", "4")
}

func retention(c *cluster) {
	c.create(1).produce(0, 0, 10)
	q := c.open(nil)
	step := q.plan(connector.PlanRequest{})
	c.deleteRecords(0, 4)
	wantFault(c, q.catchUp(), fault.KindData, "offsets 0 to 3 of partition "+c.topic+":0", "failOnDataLoss")
	wantFault(c, q.run(step), fault.KindData, "offsets 0 to 3 of partition "+c.topic+":0", "failOnDataLoss")
	planning, replaying := q.restart(lenient), q.restart(lenient)
	c.check(replaying.run(step))
	for _, q := range []*query{planning, replaying} {
		if q.expect(numbers(4, 10)...); !q.log.has("offsets 0 to 3") {
			c.Error("no warning")
		}
	}
	c.open(nil).expect(numbers(4, 10)...)
}

func deletedTopic(c *cluster) {
	c.create(2).produce(0, 0, 3)
	strict, q := c.open(nil), c.open(lenient)
	q.expect(numbers(0, 3)...)
	c.deleteTopic()
	wantFault(c, strict.catchUp(), fault.KindData, "was deleted", "failOnDataLoss")
	if q.expect(); len(q.position) != 0 {
		c.Fatalf("%v is not forgotten", q.position)
	}
	c.create(1).produce(0, 3, 5)
	q.expect("3", "4")
}

func recreatedTopic(c *cluster) {
	c.create(2).produce(0, 0, 5)
	q := c.open(opts{"failOnDataLoss": "false", "kafka.metadata.max.age.ms": "3600000"})
	step := q.plan(connector.PlanRequest{})
	unread := q.restart(nil)
	q.expect(numbers(0, 5)...)
	c.deleteTopic()
	c.create(2).produce(0, 5, 10)

	wantFault(c, q.restart(nil).catchUp(), fault.KindData, "made again", "failOnDataLoss")
	wantFault(c, unread.restart(nil).run(step), fault.KindData, "made again")
	resumed := q.restart(lenient)
	resumed.expect(numbers(5, 10)...)
	resumed.restart(nil).expect()
	// A reader that has not yet noticed must not take the new topic's records for the old one's.
	c.produce(0, 10, 12)
	q.expect(numbers(5, 12)...)
}

func pastTheEnd(c *cluster) {
	c.create(1).produce(0, 0, 3)
	q := c.open(opts{"startingOffsets": `{"` + c.topic + `":{"0":9}}`})
	wantFault(c, q.catchUp(), fault.KindData, "ends at offset 3", "failOnDataLoss")
	for _, from := range []int64{0, 5} {
		err := q.run(offsets.Step{Ranges: []offsets.Range{{Partition: c.topic + ":0", From: from, To: 9}}})
		wantFault(c, err, fault.KindData, "ends at offset 3")
	}
	q = q.restart(lenient)
	q.expect()
	c.produce(0, 3, 4)
	q.expect("3")
}

func missingTopic(c *cluster) {
	c.create(1).produce(0, 0, 1)
	_, err := c.source(opts{"subscribe": c.topic + "x"}).Open(c.Context(), specOf(nil))
	wantFault(c, err, fault.KindOutage, "does not exist", "Did you mean '"+c.topic+"'?")
	_, err = c.source(opts{"assign": `{"` + c.topic + `":[1]}`}).Open(c.Context(), specOf(nil))
	wantFault(c, err, fault.KindOutage, "has no partition 1")
	if must(c.admin.ListTopics(c.Context())).Has(c.topic + "x") {
		c.Fatal("the missing topic was created")
	}
}

func group(c *cluster) {
	c.create(2).produce(0, 0, 5)
	copied := func() string {
		committed, _ := c.admin.FetchOffsets(c.Context(), c.topic)
		first, _ := committed.Lookup(c.topic, 0)
		second, found := committed.Lookup(c.topic, 1)
		return fmt.Sprint(first.At, second.At, found)
	}
	q := c.open(opts{"kafka.group.id": c.topic})
	q.expect(numbers(0, 5)...)
	c.eventually("the group has the offsets", func() bool { return copied() == "5 0 true" })
	c.produce(0, 5, 7)
	q.expect("5", "6")
	c.produce(0, 7, 8)
	q.plan(connector.PlanRequest{})
	if c.check(q.Close()); copied() != "7 0 true" {
		c.Fatalf("after Close the group has %s", copied())
	}
}

// largeRecords has batches that exceed both a partition's share of a fetch and the reader's whole memory.
func largeRecords(c *cluster) {
	c.create(4)
	plain := c.client(kgo.ProducerBatchCompression(kgo.NoCompression()))
	for n := range 12 {
		c.send(plain, &kgo.Record{Partition: int32(n % 4), Value: fmt.Appendf(nil, `{"n":%d%*s}`, n, n%3*400_000, "")})
	}
	for _, memory := range []int64{1, 64 << 20} {
		spec := specOf(numberField)
		spec.Memory = memory
		c.openWith(nil, spec, nil).expectUnordered(numbers(0, 12)...)
	}
}
