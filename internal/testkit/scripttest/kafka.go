package scripttest

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mbatch-engine/mbatch/internal/tool/broker"
)

// broker TOPIC:PARTITIONS... starts a broker at $BROKER.
func startBroker(ts *testscript.TestScript, _ bool, args []string) {
	var topics []broker.Topic
	for _, text := range args {
		topic, err := broker.ParseTopic(text)
		ts.Check(err)
		topics = append(topics, topic)
	}
	running, err := broker.Start("127.0.0.1:0", topics...)
	ts.Check(err)
	ts.Defer(running.Close)
	ts.Setenv("BROKER", running.Addr())
}

// KafkaClient returns a client of $BROKER.
func KafkaClient(ts *testscript.TestScript, more ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(more, kgo.SeedBrokers(ts.Getenv("BROKER")), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	ts.Check(err)
	return client
}

// produce TOPIC PARTITION VALUE... sends records. The value null is a tombstone, KEY=>VALUE has a key,
// and MILLIS@ before either gives the record's time.
func produce(ts *testscript.TestScript, _ bool, args []string) {
	client := KafkaClient(ts)
	defer client.Close()
	partition, err := strconv.Atoi(args[1])
	ts.Check(err)
	var records []*kgo.Record
	for _, value := range args[2:] {
		records = append(records, &kgo.Record{Topic: args[0], Partition: int32(partition)})
		if prefix, rest, ok := strings.Cut(value, "@"); ok {
			if millis, err := strconv.ParseInt(prefix, 10, 64); err == nil {
				records[len(records)-1].Timestamp, value = time.UnixMilli(millis), rest
			}
		}
		if key, rest, ok := strings.Cut(value, "=>"); ok {
			records[len(records)-1].Key, value = []byte(key), rest
		}
		if value != "null" {
			records[len(records)-1].Value = []byte(value)
		}
	}
	ts.Check(client.ProduceSync(context.Background(), records...).FirstErr())
}
