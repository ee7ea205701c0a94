// Package demo is the orders and the scripts of `mbatch demo`.
package demo

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The topic that orders go to.
const (
	Topic      = "orders"
	Partitions = 4
)

// Pipeline takes the variables brokers and out.
const Pipeline = `CREATE TABLE orders (
  product STRING, amount INT, price DECIMAL(8,2), ts TIMESTAMP,
  WATERMARK FOR ts AS ts - INTERVAL '1' SECOND
) WITH ('connector' = 'kafka', 'kafka.bootstrap.servers' = '${brokers}', 'subscribe' = 'orders', 'format' = 'json');

CREATE TABLE sales WITH ('connector' = 'file', 'path' = '${out}', 'format' = 'parquet');

INSERT INTO sales
SELECT window.start AS start, product, count(*) AS orders, sum(amount * price) AS revenue
FROM orders GROUP BY window(ts, '1 second'), product;
`

// Report takes the variable out.
const Report = `CREATE TABLE written WITH ('connector' = 'file', 'path' = '${out}', 'format' = 'parquet', 'static' = 'true');
SELECT product, count(*) AS windows, sum(orders) AS orders, sum(revenue) AS revenue
FROM written GROUP BY product ORDER BY revenue DESC;
`

var catalog = []struct{ product, price string }{
	{"rubber duck", "3.50"}, {"notebook", "6.25"}, {"tea", "4.80"}, {"umbrella", "19.00"}, {"kettle", "34.90"}, {"lamp", "52.00"},
}

const (
	betweenOrders = 50 * time.Microsecond
	// backlog is how far back the first order lies, so that even the shortest run closes some windows.
	backlog = 5 * time.Second
	// disorder is how much older than its turn an order may be. It is within the watermark's delay.
	disorder = 500 * time.Millisecond
	tick     = 20 * time.Millisecond
)

// Produce sends orders to the broker at address, at a steady pace, until ctx ends.
func Produce(ctx context.Context, address string) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.DefaultProduceTopic(Topic), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	if err != nil {
		return err
	}
	defer client.Close()
	for next := time.Now().Add(-backlog); ; {
		var records []*kgo.Record
		for now := time.Now(); next.Before(now); next = next.Add(betweenOrders) {
			records = append(records, kgo.SliceRecord(order(next)))
		}
		if err := client.ProduceSync(context.WithoutCancel(ctx), records...).FirstErr(); err != nil {
			return err
		}
		select {
		case <-time.After(tick):
		case <-ctx.Done():
			return nil
		}
	}
}

func order(at time.Time) []byte {
	item := catalog[min(rand.IntN(len(catalog)), rand.IntN(len(catalog)))] // cheap things sell more
	return fmt.Appendf(nil, `{"product":%q,"amount":%d,"price":%s,"ts":%q}`,
		item.product, 1+rand.IntN(5), item.price, at.Add(-rand.N(disorder)).UTC().Format(time.RFC3339Nano))
}
