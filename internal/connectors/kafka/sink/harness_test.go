package sink

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/frontend/sql"
	"github.com/mbatch-engine/mbatch/internal/options"
)

// realBroker is set in integration tests. The tests that need no fault of the embedded broker then run on it.
var realBroker string

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// harness is a topic, and the options and columns of sinks that write it.
type harness struct {
	*testing.T
	fake    *kfake.Cluster
	admin   *kadm.Client
	topic   string
	options map[string]string
	fields  []types.Field
	mode    connector.OutputMode
}

func newHarness(t *testing.T, partitions int32, settings map[string]*string) *harness {
	if realBroker == "" {
		return newFakeRig(t, partitions, settings)
	}
	return harnessOn(t, realBroker, partitions, settings)
}

func newFakeRig(t *testing.T, partitions int32, settings map[string]*string) *harness {
	fake := must(kfake.NewCluster(kfake.NumBrokers(2)))
	t.Cleanup(fake.Close)
	r := harnessOn(t, fake.ListenAddrs()[0], partitions, settings)
	r.fake = fake
	return r
}

func harnessOn(t *testing.T, broker string, partitions int32, settings map[string]*string) *harness {
	t.Parallel()
	r := &harness{T: t, topic: "sink-" + rand.Text(), mode: connector.Append}
	r.admin = must(kadm.NewOptClient(kgo.SeedBrokers(broker), kgo.MetadataMinAge(10*time.Millisecond)))
	must(r.admin.CreateTopic(t.Context(), partitions, 1, settings, r.topic))
	t.Cleanup(func() {
		_, _ = r.admin.DeleteTopics(context.Background(), r.topic, markerTopicOf(r.topic))
		r.admin.Close()
	})
	r.options = map[string]string{
		"kafka.bootstrap.servers": broker, "topic": r.topic, "format": "raw", "keyColumns": "k",
	}
	r.columns("k STRING, v STRING")
	return r
}

func (r *harness) columns(text string) { r.fields = must(sql.ParseSchema(text)).Fields() }

// set takes names and values in turn.
func (r *harness) set(pairs ...string) {
	for pair := range slices.Chunk(pairs, 2) {
		r.options[pair[0]] = pair[1]
	}
}

func (r *harness) tryOpen(pipeline string) (connector.Output, error) {
	spec := connector.WriteSpec{Pipeline: pipeline, Schema: types.ArrowSchema(r.fields), Mode: r.mode, Workers: 2}
	o, err := Open(r.Context(), options.New("the kafka sink", Options, maps.Clone(r.options)), nil, spec)
	if err == nil {
		r.Cleanup(func() { _ = o.Close() })
	}
	return o, err
}

// takeOver opens and fences the sink, and checks its marker's epoch, which is -1 for none.
func (r *harness) takeOver(epoch int64) connector.TransactionalOutput {
	r.Helper()
	o := must(r.tryOpen("p")).(connector.TransactionalOutput)
	r.fence(o, epoch)
	return o
}

func (r *harness) fence(o connector.TransactionalOutput, epoch int64) {
	r.Helper()
	marker, err := o.Fence(r.Context())
	if err != nil || marker == nil && epoch >= 0 || marker != nil && marker.Epoch != epoch {
		r.Fatalf("the marker is %+v, %v; want epoch %d", marker, err, epoch)
	}
}

// epoch is a transaction with one writer.
type epoch struct {
	*harness
	connector.Transaction
	connector.Writer
	output connector.Output
	marker connector.Marker
}

func (r *harness) begin(o connector.Output, id int64) *epoch {
	e := &epoch{harness: r, output: o, marker: connector.Marker{Pipeline: "p", Epoch: id, Attempt: rand.Text()}}
	e.Transaction = must(o.Begin(r.Context(), connector.Epoch{ID: id, Attempt: e.marker.Attempt}))
	e.Writer = must(e.NewWriter())
	return e
}

// write takes the values of rows, one row after another.
func (e *epoch) write(deletes bool, values ...any) error {
	rows := &vec.Batch{Len: len(values) / len(e.fields)}
	for i, field := range e.fields {
		var column []any
		for row := range slices.Chunk(values, len(e.fields)) {
			column = append(column, row[i])
		}
		rows.Columns = append(rows.Columns, vec.Of(field.Type, column...))
	}
	return e.Write(rows.Record(types.ArrowSchema(e.fields)), deletes)
}

func (e *epoch) stage(values ...any) *epoch {
	check(e.write(false, values...))
	must(e.Prepare(e.Context()))
	return e
}

func (e *epoch) commit() error {
	staged, err := e.Prepare(e.Context())
	if o, ok := e.output.(connector.TransactionalOutput); ok && err == nil {
		return o.Commit(e.Context(), e.marker, staged)
	}
	return err
}

// records returns what a read_committed consumer sees, partition by partition, once no transaction is open.
func (r *harness) records() []*kgo.Record {
	return r.recordsUpTo(must(r.admin.ListEndOffsets(r.Context(), r.topic))[r.topic])
}

// stableEnds returns how far a read_committed consumer can read now. A broker shows a commit just after it answers.
func (r *harness) stableEnds() map[int32]kadm.ListedOffset {
	for settling := true; settling && r.fake == nil; {
		listed := must(r.admin.ListTransactions(r.Context(), nil, []string{"PrepareCommit", "PrepareAbort"}))
		settling = slices.ContainsFunc(listed.TransactionalIDs(), func(id string) bool { return strings.Contains(id, r.topic) })
	}
	return must(r.admin.ListCommittedOffsets(r.Context(), r.topic))[r.topic]
}

func (r *harness) recordsUpTo(ends map[int32]kadm.ListedOffset) (records []*kgo.Record) {
	maps.DeleteFunc(ends, func(_ int32, end kadm.ListedOffset) bool { return end.Offset == 0 })
	client := must(kgo.NewClient(kgo.SeedBrokers(r.options["kafka.bootstrap.servers"]), kgo.ConsumeTopics(r.topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(50*time.Millisecond)))
	defer client.Close()
	ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
	defer cancel()
	for len(ends) > 0 {
		fetches := client.PollFetches(ctx)
		check(fetches.Err())
		for record := range fetches.RecordsAll() {
			if !record.Attrs.IsControl() {
				records = append(records, record)
			}
			if record.Offset+1 >= ends[record.Partition].Offset {
				delete(ends, record.Partition)
			}
		}
	}
	slices.SortStableFunc(records, func(a, b *kgo.Record) int { return int(a.Partition - b.Partition) })
	return records
}

// holds checks the committed records, each as key=value, with - for null, and then any headers.
func (r *harness) holds(want ...string) {
	r.Helper()
	show := func(data []byte) string {
		if data == nil {
			return "-"
		}
		return string(data)
	}
	var got []string
	for _, record := range r.records() {
		text := show(record.Key) + "=" + show(record.Value)
		for _, header := range record.Headers {
			text += fmt.Sprintf(" %s:%s", header.Key, show(header.Value))
		}
		got = append(got, text)
	}
	if !slices.Equal(got, want) {
		r.Fatalf("the topic holds %q, want %q", got, want)
	}
}

func (r *harness) fails(err, want error) {
	r.Helper()
	if !isAny(err, want) || isAny(err, connector.ErrFenced) && isAny(err, connector.ErrUnavailable) {
		r.Fatalf("got %v, want %v", err, want)
	}
}
