package ui

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/mbatch-engine/mbatch/batch"
	"github.com/mbatch-engine/mbatch/ratecontrol"
)

const markup = `<img src=x onerror="document.title='ran'">`

// sampleView has had a minute of batches, and names that are markup.
func sampleView(status *batch.Status) *View {
	*status = batch.Status{Name: "p", Bottleneck: "totals", Operators: []batch.OperatorStatus{
		{Kind: "source", Name: markup, Description: "kafka[orders]", Backpressure: ratecontrol.High, BackpressureRatio: 0.8, InputRowsPerSecond: 52000},
		{Kind: "operator", Name: "totals/stateStoreSave", Inputs: []int{0}, Backpressure: ratecontrol.Low, BackpressureRatio: 0.3},
		{Kind: "sink", Name: "totals", Inputs: []int{0, 1}, Backpressure: ratecontrol.OK, BusyRatio: 0.9},
	}}
	view := &View{}
	view.Watch(func() batch.Status { return *status })
	for id := range int64(60) {
		view.Observe(batch.Progress{
			Name: markup, BatchID: id, Timestamp: time.Unix(1000+id, 0), BatchDuration: 200, NumInputRows: 1000, RateLimit: 5000,
			EventTime:      map[string]time.Time{"watermark": time.Unix(1_700_000_000, 0).UTC()},
			StateOperators: []batch.StateProgress{{OperatorName: "stateStoreSave", NumRowsTotal: 7, NumRowsDroppedByWatermark: 2}},
			Sinks:          []batch.SinkProgress{{Name: "totals", NumOutputRows: 3, NumBadRows: 2}},
			Sources: []batch.SourceProgress{{
				Name: "a\"b\n\xff", NumInputRows: 1000, NumBadRecords: 1,
				EndOffset: map[string]map[string]int64{"orders": {"3": 100}}, LatestOffset: map[string]map[string]int64{"orders": {"3": 4421}},
			}},
		})
	}
	return view
}

func serve(t *testing.T, view *View) string {
	server, err := Serve("0", view)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
	return server.URL()
}

func request(t *testing.T, method, url, host string) (int, string) {
	t.Helper()
	r, _ := http.NewRequestWithContext(t.Context(), method, url, nil)
	r.Host = host
	reply, err := http.DefaultClient.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	body, _ := io.ReadAll(reply.Body)
	return reply.StatusCode, string(body)
}

func TestMetrics(t *testing.T) {
	_, body := request(t, "GET", serve(t, sampleView(new(batch.Status)))+"/metrics", "")
	for _, line := range []string{
		`mbatch_batches_total{pipeline="p"} 60`, `mbatch_late_rows_total{pipeline="p"} 120`, `mbatch_output_rows_total{pipeline="p",sink="totals"} 180`, `mbatch_bad_rows_total{pipeline="p",sink="totals"} 120`,
		`mbatch_partition_lag_records{partition="3",pipeline="p",source="a\"b\n` + "\uFFFD" + `",topic="orders"} 4321`,
		`mbatch_busy_ratio{kind="sink",operator="totals",pipeline="p"} 0.9`, `mbatch_watermark_timestamp_seconds{pipeline="p"} 1.7e+09`, `mbatch_healthy{pipeline="p"} 1`,
	} {
		if !strings.Contains(body, "\n"+line+"\n") {
			t.Errorf("no %s in\n%s", line, body)
		}
	}
}

func TestHealthFailsOnlyWhenWorkWaitsTooLong(t *testing.T) {
	var status batch.Status
	url := serve(t, sampleView(&status)) + "/healthz"
	for _, c := range []struct {
		waited, trigger time.Duration
		code            int
	}{{0, 0, 200}, {time.Second, 0, 200}, {time.Hour, 0, 503}, {time.Hour, time.Hour, 200}} {
		if status = (batch.Status{TriggerInterval: c.trigger, Outage: "it is down"}); c.waited > 0 {
			status.WaitingSince = time.Now().Add(-c.waited)
		}
		if code, body := request(t, "GET", url, ""); code != c.code || strings.Contains(body, "it is down") != (code == 503) {
			t.Errorf("%+v gives %d: %s", c, code, body)
		}
	}
}

func TestItIsLocalAndOnlyReads(t *testing.T) {
	url := serve(t, &View{})
	if !strings.HasPrefix(url, "http://127.0.0.1:") {
		t.Errorf("it listens on %s", url)
	}
	for _, c := range []struct {
		method, path, host string
		code               int
	}{{"GET", "/", "localhost:1", 200}, {"GET", "/status", "", 200}, {"GET", "/status", "other.example", 403}, {"POST", "/", "", 405}, {"GET", "/x", "", 404}} {
		if code, _ := request(t, c.method, url+c.path, c.host); code != c.code {
			t.Errorf("%+v gives %d", c, code)
		}
	}
}
