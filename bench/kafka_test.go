package bench

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mbatch-engine/mbatch/batch"
	"github.com/mbatch-engine/mbatch/dataframe"
	"github.com/mbatch-engine/mbatch/internal/tool/broker"
)

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// run runs a script to the end of its input, and returns the progress of its batches.
func run(b *testing.B, script string, options batch.Options) (batches []batch.Progress) {
	b.Helper()
	writes, err := dataframe.NewSession().Exec(b.Context(), script)
	check(b, err)
	options.UntilDrained, options.Log = true, slog.New(slog.DiscardHandler)
	options.OnProgress = func(p batch.Progress) { batches = append(batches, p) }
	query, err := batch.Start(b.Context(), options, writes...)
	check(b, err)
	check(b, query.Wait())
	return batches
}

// kafkaAddress returns the broker that MBATCH_TEST_KAFKA names, or else an embedded one, which then shares the cores with the query.
func kafkaAddress(b *testing.B) string {
	if address := os.Getenv("MBATCH_TEST_KAFKA"); address != "" {
		return address
	}
	embedded, err := broker.Start("127.0.0.1:0")
	check(b, err)
	b.Cleanup(embedded.Close)
	return embedded.Addr()
}

// newTopic makes a topic, and a producer for it that does not compress.
func newTopic(b *testing.B, address string, partitions int32) (topic string, client *kgo.Client) {
	topic = fmt.Sprint("bids-", time.Now().UnixNano())
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.DefaultProduceTopic(topic), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.MetadataMinAge(10*time.Millisecond))
	check(b, err)
	b.Cleanup(client.Close)
	admin := kadm.NewClient(client)
	_, err = admin.CreateTopic(b.Context(), partitions, 1, nil, topic)
	check(b, err)
	b.Cleanup(func() { _, _ = admin.DeleteTopics(context.Background(), topic, "_mbatch-"+topic) })
	return topic, client
}

// bidsTable fills a topic with bids of about 180 bytes, and returns its declaration.
func bidsTable(b *testing.B, partitions int32, records int) string {
	address := kafkaAddress(b)
	topic, client := newTopic(b, address, partitions)
	var produced kgo.FirstErrPromise
	next := newBids()
	for range records {
		client.Produce(b.Context(), kgo.SliceRecord(next(make([]byte, 0, 200))), produced.Promise())
	}
	check(b, produced.Err())
	return fmt.Sprintf("CREATE TABLE bids (%s) WITH ('connector' = 'kafka', 'kafka.bootstrap.servers' = '%s', 'subscribe' = '%s');",
		bidColumns, address, topic)
}

const bidColumns = "auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, ts TIMESTAMP, extra STRING, " +
	"WATERMARK FOR ts AS ts - INTERVAL '5' SECOND"

// newBids returns a function that appends the next bid. There are 10,000 to a second of event time.
func newBids() func(dst []byte) []byte {
	random, start, i := rand.New(rand.NewPCG(1, 2)), time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC), 0
	return func(dst []byte) []byte {
		i++
		return fmt.Appendf(dst,
			`{"auction":%d,"bidder":%d,"price":%d,"channel":"%s","url":"https://shop.example/item/%d","ts":"%s","extra":"%016x%016x"}`,
			i/20+random.IntN(500), random.IntN(100_000), random.IntN(10_000), []string{"Web", "App", "Mail", "Partner"}[random.IntN(4)],
			random.IntN(50_000), start.Add(time.Duration(i/10)*time.Millisecond).Format(time.RFC3339Nano), random.Uint64(), random.Uint64())
	}
}

// toParquet runs the main job once.
func toParquet(b *testing.B, bids string, trigger batch.Trigger) []batch.Progress {
	folder := b.TempDir()
	script := bids + fmt.Sprintf(`CREATE TABLE out WITH ('connector' = 'file', 'path' = '%s', 'format' = 'parquet');
		INSERT INTO out SELECT auction, bidder, price, lower(channel) AS channel, url, ts, extra FROM bids WHERE price > 100`,
		filepath.ToSlash(filepath.Join(folder, "out")))
	return run(b, script, batch.Options{Checkpoint: filepath.Join(folder, "checkpoint"), Trigger: trigger})
}

func BenchmarkKafkaToParquet(b *testing.B) {
	const records = 5_000_000
	bids, read := bidsTable(b, 4, records), int64(0)
	for b.Loop() {
		for _, p := range toParquet(b, bids, batch.AvailableNow()) {
			read += p.NumInputRows
		}
	}
	b.ReportMetric(float64(read)/b.Elapsed().Seconds(), "records/s")
}

// BenchmarkRateControl drains a backlog with a 200 ms trigger, and reports how long the batches take once it has settled.
func BenchmarkRateControl(b *testing.B) {
	const settling = 4
	bids := bidsTable(b, 4, 12_000_000)
	var durations []int64
	for b.Loop() {
		batches := toParquet(b, bids, batch.Every(200*time.Millisecond))
		for _, p := range batches[min(settling, len(batches)-1) : len(batches)-1] {
			durations = append(durations, p.BatchDuration)
		}
	}
	slices.Sort(durations)
	for name, share := range map[string]float64{"p10-ms": 0.1, "p50-ms": 0.5, "p90-ms": 0.9} {
		b.ReportMetric(float64(durations[int(share*float64(len(durations)))]), name)
	}
}
