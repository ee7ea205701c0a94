package bench

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/mbatch-engine/mbatch/batch"
)

// BenchmarkLookup joins a stream of distinct keys to a service that takes 10 ms, one request at a time and with the defaults.
func BenchmarkLookup(b *testing.B) {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(10 * time.Millisecond)
		fmt.Fprint(w, `{"name":"found"}`)
	}))
	defer service.Close()
	rate := func(rows int, option string) float64 {
		start, joined := time.Now(), int64(0)
		for _, p := range run(b, fmt.Sprintf(`
			CREATE TABLE keys WITH ('connector' = 'rate', 'numRows' = '%d');
			CREATE TABLE users (id BIGINT, name STRING) WITH ('connector' = 'http', 'url' = '%s/{id}'%s);
			CREATE TABLE out WITH ('connector' = 'blackhole');
			INSERT INTO out SELECT name FROM keys JOIN users FOR SYSTEM_TIME AS OF PROCTIME() ON id = value`,
			rows, service.URL, option), batch.Options{}) {
			joined += p.Sink.NumOutputRows
		}
		return float64(joined) / time.Since(start).Seconds()
	}
	for b.Loop() {
		synchronous, asynchronous := rate(300, ", 'concurrency' = '1'"), rate(40_000, "")
		b.ReportMetric(synchronous, "sync-rows/s")
		b.ReportMetric(asynchronous, "async-rows/s")
		b.ReportMetric(asynchronous/synchronous, "times")
	}
}
