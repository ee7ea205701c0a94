package nexmark

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mbatch-engine/mbatch/batch"
	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/dataframe"
	"github.com/mbatch-engine/mbatch/ratecontrol"
	"github.com/mbatch-engine/mbatch/sinks"
)

const queries = 23

var (
	triggers   = map[string]batch.Trigger{"micro-batch": batch.AvailableNow(), "continuous": batch.Continuous(20 * time.Millisecond)}
	outputMode = regexp.MustCompile(`-- Output mode: (\w+)`)
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

// input is the size and density of the generated events.
type input struct{ events, perSecond int }

// run streams all the events through a query in several batches, and writes its changes as the console's JSON lines.
func (in input) run(t *testing.T, query string, trigger batch.Trigger, out io.Writer) {
	t.Helper()
	mode := connector.Append
	if named := outputMode.FindStringSubmatch(query); named != nil {
		mode = connector.OutputMode(named[1])
	}
	session := dataframe.NewSession()
	must(t, session.RegisterSink("result", sinks.Console{Options: map[string]string{"format": "json"}, Out: out}, "", mode))
	tables := strings.NewReplacer("${events}", strconv.Itoa(in.events), "${rate}", strconv.Itoa(in.perSecond)).Replace(read(t, "tables.sql"))
	writes, err := session.Exec(t.Context(), tables+"INSERT INTO result\n"+query)
	must(t, err)
	options := batch.Options{
		Trigger: trigger, UntilDrained: true, FlushWindows: true, Parallelism: 2,
		RateControl: ratecontrol.Defaults(), Log: slog.New(slog.DiscardHandler),
	}
	drain := func(t *testing.T) {
		running, err := batch.Start(t.Context(), options, writes...)
		must(t, err)
		must(t, running.Wait())
	}
	if trigger != batch.AvailableNow() {
		drain(t)
		return
	}
	options.RateControl.MaxRate = float64(in.events / 7)
	options.RateControl.InitialRate = options.RateControl.MaxRate
	now := time.Now()
	synctest.Test(t, func(t *testing.T) { // where the waits for that rate take no time
		time.Sleep(time.Until(now)) // its clock starts before the events, which would be of the future
		drain(t)
	})
}

func TestEveryQueryRunsInBothModes(t *testing.T) {
	for n := range queries {
		for mode, trigger := range triggers {
			t.Run(fmt.Sprintf("q%d/%s", n, mode), func(t *testing.T) {
				var out bytes.Buffer
				input{events: 3000, perSecond: 100}.run(t, read(t, fmt.Sprintf("q%d.sql", n)), trigger, &out)
				if !strings.Contains(out.String(), `"op":"insert"`) {
					t.Errorf("no row was emitted: %q", &out)
				}
			})
		}
	}
}
