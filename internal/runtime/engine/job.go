// Package engine runs plans. It owns the goroutines, the clock and the commit.
package engine

import (
	"cmp"
	"log/slog"
	"os"
	"runtime"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/fault/secret"
	"github.com/mbatch-engine/mbatch/internal/plan"
	"github.com/mbatch-engine/mbatch/internal/state"
	"github.com/mbatch-engine/mbatch/ratecontrol"
)

// Write is one INSERT: an analysed plan, and where its rows go.
type Write struct {
	Plan   plan.Node
	Target plan.Target
	Mode   connector.OutputMode
	Pos    fault.Pos
}

// Locate gives an error that has no place that of the INSERT.
func (w Write) Locate(err error) error { return fault.Locate(err, w.Pos) }

// Job is writes that run as one query: each source is read once, and all sinks commit together.
type Job struct {
	// Name keys the query's markers in its sinks.
	Name        string
	Writes      []Write
	Zone        *time.Location
	Parallelism int    // 0 for one worker a core
	Memory      int64  // 0 for defaultMemory
	SpillDir    string // for state beyond Memory; "" for the system's temporary folder
	// StateTTL, if not 0, bounds the state that no watermark evicts: an entry goes this long after it was last written.
	StateTTL time.Duration
	Log      *slog.Logger

	// Named has the session's tables and views, which give a shared state its name.
	Named  []NamedPlan
	Script Script

	continuous bool
	inspects   bool // it is not going to run
}

// NamedPlan is a table or a view.
type NamedPlan struct {
	Name string
	Plan plan.Node
}

// Streaming is how a Job runs as a stream.
type Streaming struct {
	Checkpoint        string
	RequireCheckpoint bool
	// RetainEpochs is how many epochs the checkpoint keeps, or 0 for the default.
	RetainEpochs int
	// ResetState names the states that may be emptied or dropped.
	ResetState []string
	// Interval is the time from the start of one batch to the next: 0 for none, or SinksInterval.
	Interval time.Duration
	// Continuous lets rows flow as they come. Interval is then the time between barriers.
	Continuous bool
	// Drain ends the query once what was there at the start is committed.
	Drain bool
	// Flush has a drained query close the windows that are still open.
	Flush bool
	Rate  ratecontrol.Config
	// Report is called after each commit, one call at a time.
	Report func(Report)
}

// SinksInterval is the Interval that lets the sinks choose.
const SinksInterval time.Duration = -1

const defaultMemory = 2 << 30

func (j Job) withDefaults() Job {
	j.Zone = cmp.Or(j.Zone, time.UTC)
	j.Parallelism = min(cmp.Or(j.Parallelism, runtime.GOMAXPROCS(0)), state.KeyGroups)
	j.Memory = cmp.Or(j.Memory, defaultMemory)
	j.SpillDir = cmp.Or(j.SpillDir, os.TempDir())
	j.Log = secret.MaskLog(cmp.Or(j.Log, slog.New(slog.DiscardHandler)))
	return j
}
