package source

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/memory"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/options"
	"github.com/mbatch-engine/mbatch/offsets"
)

type opts = map[string]string

// cluster is a broker, embedded or real, with a topic name that is the test's own.
type cluster struct {
	testing.TB
	address, topic string
	fake           *kfake.Cluster
	security       []kgo.Opt
	producer       *kgo.Client
	admin          *kadm.Client
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (c *cluster) check(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func connectTo(t testing.TB, address string, security ...kgo.Opt) *cluster {
	c := &cluster{TB: t, address: address, topic: fmt.Sprint("t", rand.Uint32()), security: security}
	c.producer = c.client()
	c.admin = kadm.NewClient(c.producer)
	return c
}

func startFake(t testing.TB, options ...kfake.Opt) *kfake.Cluster {
	fake := must(kfake.NewCluster(options...))
	t.Cleanup(fake.Close)
	return fake
}

func fakeCluster(t testing.TB, options ...kfake.Opt) *cluster {
	fake := startFake(t, options...)
	c := connectTo(t, fake.ListenAddrs()[0])
	c.fake = fake
	return c
}

func (c *cluster) client(options ...kgo.Opt) *kgo.Client {
	client := must(kgo.NewClient(slices.Concat([]kgo.Opt{
		kgo.SeedBrokers(c.address), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.DefaultProduceTopic(c.topic),
		kgo.MetadataMinAge(20 * time.Millisecond), kgo.ProducerLinger(0), kgo.UnknownTopicRetries(50),
		kgo.RetryBackoffFn(func(int) time.Duration { return 100 * time.Millisecond }),
	}, c.security, options)...))
	c.Cleanup(client.Close)
	return client
}

func (c *cluster) create(partitions int32, configs ...string) *cluster {
	c.Helper()
	settings := map[string]*string{}
	for pair := range slices.Chunk(configs, 2) {
		settings[pair[0]] = &pair[1]
	}
	_, err := c.admin.CreateTopic(c.Context(), partitions, 1, settings, c.topic)
	c.check(err)
	c.producer = c.client()
	return c
}

func (c *cluster) deleteTopic() {
	c.Helper()
	_, err := c.admin.DeleteTopic(c.Context(), c.topic)
	c.check(err)
	c.eventually("the topic goes", func() bool { return !must(c.admin.ListTopics(c.Context())).Has(c.topic) })
}

func (c *cluster) deleteRecords(partition int32, before int64) {
	c.Helper()
	var at kadm.Offsets
	at.AddOffset(c.topic, partition, before, -1)
	c.check(must(c.admin.DeleteRecords(c.Context(), at)).Error())
}

func (c *cluster) send(client *kgo.Client, records ...*kgo.Record) {
	c.Helper()
	c.check(client.ProduceSync(c.Context(), records...).FirstErr())
}

// produce writes {"n":…} for each number from from up to to.
func (c *cluster) produce(partition int32, from, to int) {
	c.Helper()
	c.send(c.producer, numbered(partition, from, to)...)
}

func numbered(partition int32, from, to int) (records []*kgo.Record) {
	for n := from; n < to; n++ {
		records = append(records, &kgo.Record{Partition: partition, Value: fmt.Appendf(nil, `{"n":%d}`, n)})
	}
	return records
}

func (c *cluster) eventually(what string, holds func() bool) {
	c.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.Fatalf("waited in vain until %s", what)
		}
	}
}

func (c *cluster) source(extra opts) connector.Source {
	all := opts{"kafka.bootstrap.servers": c.address, "subscribe": c.topic, "kafka.metadata.max.age.ms": "0"}
	maps.Copy(all, extra)
	if all["assign"]+all["subscribePattern"] != "" {
		delete(all, "subscribe")
	}
	return New(options.New("the kafka source", Options, all))
}

func specOf(fields []types.Field, metadata ...string) connector.ReadSpec {
	spec := connector.ReadSpec{Schema: types.ArrowSchema(fields), Metadata: metadata, Workers: 1}
	for i := range fields {
		spec.Columns = append(spec.Columns, i)
	}
	return spec
}

var numberField = []types.Field{{Name: "n", Type: types.BigInt}}

// query drives a reader as the engine does, and keeps its rows as text.
type query struct {
	*cluster
	connector.Reader
	position offsets.Position
	rows     []string
	rejected []connector.BadRecord
	log      *logBuffer
}

type logBuffer struct {
	sync.Mutex
	text bytes.Buffer
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return l.text.Write(p)
}

func (l *logBuffer) has(text string) bool {
	l.Lock()
	defer l.Unlock()
	return strings.Contains(l.text.String(), text)
}

func (c *cluster) open(extra opts) *query { return c.openWith(extra, specOf(numberField), nil) }

// openWith starts a new query, or resumes one from position.
func (c *cluster) openWith(extra opts, spec connector.ReadSpec, position offsets.Position) *query {
	c.Helper()
	q := &query{cluster: c, position: maps.Clone(position), log: &logBuffer{}}
	spec.Log = slog.New(slog.NewTextHandler(q.log, nil))
	spec.Reservation = memory.NewPool(cmp.Or(4*spec.Memory, memory.DefaultLimit)).Reserve("the source")
	c.Cleanup(func() {
		if held := spec.Reservation.Size(); held != 0 {
			c.Errorf("a closed reader holds %d bytes", held)
		}
	})
	var err error
	q.Reader, err = c.source(extra).Open(c.Context(), spec)
	c.check(err)
	c.Cleanup(func() { q.Close() })
	if position == nil {
		q.position, err = q.Start(c.Context())
		c.check(err)
	}
	return q
}

func (q *query) restart(extra opts) *query { return q.openWith(extra, specOf(numberField), q.position) }

func (q *query) Collect(record arrow.Record) error {
	for row := range int(record.NumRows()) {
		var cells []string
		for _, column := range record.Columns() {
			cells = append(cells, column.ValueStr(row))
		}
		q.rows = append(q.rows, strings.Join(cells, "|"))
	}
	return nil
}

func (q *query) Reject(record connector.BadRecord) error {
	record.Raw = bytes.Clone(record.Raw)
	q.rejected = append(q.rejected, record)
	return nil
}

func (q *query) plan(request connector.PlanRequest) offsets.Step {
	q.Helper()
	request.From = q.position
	step, err := q.Plan(q.Context(), request)
	q.check(err)
	return step
}

func (q *query) run(step offsets.Step) error {
	ctx, cancel := context.WithTimeout(q.Context(), time.Minute)
	defer cancel()
	err := q.Read(ctx, step.Ranges, func(s connector.Split) error { return s.Decode(ctx, 0, q) })
	if err == nil {
		q.position.Apply(step)
		q.Committed(ctx, step.Ranges)
	}
	return err
}

// catchUp runs epochs until a step is empty.
func (q *query) catchUp() error {
	for {
		step, err := q.Plan(q.Context(), connector.PlanRequest{From: q.position})
		if err != nil || isEmpty(step) {
			return err
		}
		if err := q.run(step); err != nil {
			return err
		}
	}
}

// expect catches up, and checks the rows read since the last call, in order.
func (q *query) expect(want ...string) {
	q.Helper()
	q.check(q.catchUp())
	if !slices.Equal(q.rows, want) {
		q.Fatalf("got %d rows, want %d:\n got %.600s\nwant %.600s", len(q.rows), len(want), fmt.Sprint(q.rows), fmt.Sprint(want))
	}
	q.rows = nil
}

// expectUnordered is expect for the numbers of several partitions.
func (q *query) expectUnordered(want ...string) {
	q.Helper()
	q.check(q.catchUp())
	slices.Sort(q.rows)
	q.expect(slices.Sorted(slices.Values(want))...)
}

// numbers lists the numbers in each of some half-open intervals.
func numbers(bounds ...int) (result []string) {
	for pair := range slices.Chunk(bounds, 2) {
		for n := pair[0]; n < pair[1]; n++ {
			result = append(result, fmt.Sprint(n))
		}
	}
	return result
}

func wantFault(t testing.TB, err error, kind fault.Kind, parts ...string) {
	t.Helper()
	if err == nil || fault.KindOf(err) != kind {
		t.Fatalf("got %v of kind %d, want a fault of kind %d", err, fault.KindOf(err), kind)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%q lacks %q", err, part)
		}
	}
	if strings.Contains(err.Error(), "s3cret") {
		t.Errorf("%q gives away a secret", err)
	}
}
