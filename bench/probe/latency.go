package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mbatch-engine/mbatch/internal/tool/latency"
)

// standIn takes the engine's place, so that the caller can keep one warm JVM for several measurements. On the caller's
// pipes it names the topics and waits for a line, and after the load it says so and waits for another.
const standIn = `echo "$@" >&4; read _ <&3 || exit 1; echo ready; cat; echo loaded >&4; read _ <&3`

// order has the columns of the query of `mbatch compare`, whose filter drops one in ten.
func order(dst []byte, n int, scheduled time.Time) []byte {
	dst = fmt.Appendf(dst, `{"id":%d,"product":"product-%d","amount":%d,"price":%d.25,"ts":"`, n, n%100, n%10*100+n%97, n%1000)
	return append(scheduled.UTC().AppendFormat(dst, "2006-01-02T15:04:05.000Z"), `",`...)
}

// awaitEngine returns once the engine has relayed all that its input holds: it sends an order through each partition.
// Their scheduled time is a token from 1970, which no measurement counts.
func awaitEngine(ctx context.Context, broker kgo.Opt, partitions int, input, output string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	client, err := kgo.NewClient(broker, kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ConsumeTopics(output), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		return err
	}
	defer client.Close()
	token := fmt.Appendf(nil, `"%s":%d}`, latency.Field, rand.Uint32())
	for partition := range int32(partitions) {
		record := &kgo.Record{Topic: input, Partition: partition, Value: append(order(nil, 1, time.Now()), token...)}
		if err := client.ProduceSync(ctx, record).FirstErr(); err != nil {
			return err
		}
	}
	for waiting := partitions; waiting > 0; {
		client.PollFetches(ctx).EachRecord(func(record *kgo.Record) {
			if bytes.HasSuffix(record.Value, token) {
				waiting--
			}
		})
		if ctx.Err() != nil {
			return fmt.Errorf("the engine did not relay %s: %w", input, ctx.Err())
		}
	}
	return nil
}

// measureLatency ends with a line of JSON: what a read_committed consumer saw.
func measureLatency(ctx context.Context, broker kgo.Opt, partitions, rate, seconds int) error {
	setup := latency.Setup{
		Client: []kgo.Opt{broker}, Partitions: partitions, Inputs: []latency.Records{order}, Outputs: 1,
		Rate: rate, Duration: time.Duration(seconds) * time.Second, Period: time.Second, Log: slog.Default(),
	}
	result, err := latency.Measure(ctx, setup, func(topics latency.Topics) latency.Engine {
		command := exec.Command("sh", "-c", standIn, "sh", topics.In[0], topics.Out[0], topics.Spare)
		command.ExtraFiles = []*os.File{os.Stdin, os.Stdout}
		return latency.Engine{Command: command}
	})
	if err != nil {
		return err
	}
	seen, millis := result.Committed, func(d time.Duration) float64 { return d.Seconds() * 1000 }
	const edges = 2 // rounding may move a record across either end of the window
	return json.NewEncoder(os.Stdout).Encode(map[string]any{
		"rows": seen.Rows, "complete": seen.Rows+edges >= int64(rate*seconds*9/10), "held": result.Held(rate),
		"p50_ms": millis(seen.Quantile(0.5)), "p99_ms": millis(seen.Quantile(0.99)), "max_ms": millis(seen.Max),
	})
}
