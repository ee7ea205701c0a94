package compat

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/mbatch-engine/mbatch/batch"
	"github.com/mbatch-engine/mbatch/internal/tool/ui"
)

var (
	metric     = regexp.MustCompile(`(?m)^(mbatch_\S+) `)
	labelValue = regexp.MustCompile(`="[^"]*"`)
)

func TestRoutesAndMetrics(t *testing.T) {
	offsets := map[string]map[string]int64{"orders": {"0": 1}}
	view := &ui.View{}
	view.Watch(func() batch.Status {
		return batch.Status{Operators: make([]batch.OperatorStatus, 1), RetentionMargins: map[string]map[string]map[string]int64{"t": offsets}}
	})
	view.Observe(batch.Progress{
		EventTime: map[string]time.Time{"watermark": {}}, Sources: []batch.SourceProgress{{EndOffset: offsets}},
		Sinks: make([]batch.SinkProgress, 1), StateOperators: make([]batch.StateProgress, 1),
	})
	server, err := ui.Serve("0", view)
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	var offered []string
	for _, route := range []string{"/", "/healthz", "/metrics"} {
		reply, err := http.Get(server.URL() + route)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(reply.Body)
		reply.Body.Close()
		offered = append(offered, route+" answers "+reply.Status)
		for _, match := range metric.FindAllStringSubmatch(string(body), -1) {
			name, labels, _ := strings.Cut(labelValue.ReplaceAllString(match[1], ""), "{")
			offered = append(offered, route+" has "+name)
			for label := range strings.SplitSeq(strings.TrimSuffix(labels, "}"), ",") {
				offered = append(offered, route+" has "+name+" by "+label)
			}
		}
	}
	keep(t, "routes", offered)
}
