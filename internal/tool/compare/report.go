package compare

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"runtime"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/mbatch-engine/mbatch/internal/tool/latency"
)

// Report is what a comparison found.
type Report struct {
	Rate     int
	Duration time.Duration
	Broker   string // "embedded", or the addresses
	DiskSync time.Duration
	runs     []run
}

type run struct {
	trigger
	latency.Result
}

// row is one run as one consumer saw it.
type row struct {
	Mode       string  `json:"mode"`
	Trigger    string  `json:"trigger"`
	Visibility string  `json:"visibility"`
	Rows       int64   `json:"rows"`
	P50        float64 `json:"p50Ms"`
	P90        float64 `json:"p90Ms"`
	P99        float64 `json:"p99Ms"`
	P999       float64 `json:"p999Ms"`
	Max        float64 `json:"maxMs"`

	AchievedRate int     `json:"achievedRate"`
	RateHeld     bool    `json:"rateHeld"`
	Cores        float64 `json:"cpuCores"`
	LoadDelay    float64 `json:"loadDelayP99Ms"`
}

func millis(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

func (r *Report) rows() (rows []row) {
	for _, run := range r.runs {
		for i, o := range []*latency.Observed{run.Uncommitted, run.Committed} {
			rows = append(rows, row{
				Mode: run.mode(), Trigger: run.text, Visibility: []string{"uncommitted", "committed"}[i], Rows: o.Rows,
				P50: millis(o.Quantile(0.5)), P90: millis(o.Quantile(0.9)), P99: millis(o.Quantile(0.99)),
				P999: millis(o.Quantile(0.999)), Max: millis(o.Max),
				AchievedRate: int(math.Round(run.AchievedRate)), RateHeld: run.Held(r.Rate),
				Cores: math.Round(100*run.Cores) / 100, LoadDelay: millis(run.LoadDelay.Quantile(0.99)),
			})
		}
	}
	return rows
}

// WriteJSON writes one object.
func (r *Report) WriteJSON(out io.Writer) error {
	return json.NewEncoder(out).Encode(map[string]any{
		"rate": r.Rate, "durationMs": millis(r.Duration), "broker": r.Broker, "cores": runtime.NumCPU(),
		"diskSyncMs": millis(r.DiskSync), "runs": r.rows(),
	})
}

// WriteTable writes for people.
func (r *Report) WriteTable(out io.Writer) error {
	var text strings.Builder
	fmt.Fprintf(&text, "Milliseconds from a record's scheduled time until a consumer has its row.\n%s.\n\n", r.conditions())
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "trigger\tvisibility\trows\tp50\tp90\tp99\tp99.9\tmax\trecords/s\tcores\t")
	for _, row := range r.rows() {
		fmt.Fprintf(table, "%s\t%s\t%d\t%.1f\t%.1f\t%.1f\t%.1f\t%.1f\t%d\t%.2f\t\n",
			row.Trigger, row.Visibility, row.Rows, row.P50, row.P90, row.P99, row.P999, row.Max, row.AchievedRate, row.Cores)
	}
	_ = table.Flush() // to memory
	_, err := io.WriteString(out, text.String())
	return err
}

func (r *Report) conditions() string {
	broker := "Kafka at " + r.Broker
	if r.Broker == "embedded" {
		broker = "embedded broker"
	}
	return fmt.Sprintf("%d records/s for %v, %s, %d cores, disk sync %.2f ms", r.Rate, r.Duration, broker, runtime.NumCPU(), millis(r.DiskSync))
}

// lateLoad is the delay of the load itself from which it spoils the figures.
const lateLoad = 5 * time.Millisecond

// Warnings says which figures are not to be taken at face value.
func (r *Report) Warnings() (warnings []string) {
	for _, run := range r.runs {
		if !run.Drained {
			warnings = append(warnings, run.name()+": the rate was not held, and the run was ended before its slowest rows came")
		} else if !run.Held(r.Rate) {
			warnings = append(warnings, fmt.Sprintf("%s: the rate was not held: %.0f of %d records/s, so latency grows with the run's length",
				run.name(), run.AchievedRate, r.Rate))
		}
		if delay := run.LoadDelay.Quantile(0.99); delay > lateLoad {
			warnings = append(warnings, fmt.Sprintf("%s: the load itself ran late, by %.1f ms at p99, which is counted; the machine may be busy",
				run.name(), millis(delay)))
		}
	}
	return warnings
}

// Plot returns an SVG image.
func (r *Report) Plot() []byte {
	var all []latency.Series
	for _, run := range r.runs {
		all = append(all, latency.Series{Name: run.name(), Result: run.Result})
	}
	return latency.Plot("Latency at "+r.conditions(), r.Duration, all)
}
