package engine

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"slices"
	"sync/atomic"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/state"
	"github.com/mbatch-engine/mbatch/internal/state/checkpoint"
	"github.com/mbatch-engine/mbatch/offsets"
)

// epoch is one attempt to run a plan. In continuous mode the plan grows until the barrier.
type epoch struct {
	plan         *checkpoint.Plan
	attempt      string
	transactions map[*sink]*transaction
	tallies      []tally // by outlet
	late         lateRows
	state        *checkpoint.StateWriter // nil in a static query
	spool        *checkpoint.StateWriter // likewise
	fullState    bool                    // the state file stands alone

	lane    int   // of the shards' inboxes
	opened  int64 // no row of the epoch sees an earlier time
	release context.CancelFunc
	detach  func() bool // from the failure of the tasks

	ranges map[string][]offsets.Range // once sealed is closed
	sealed chan struct{}

	watermarks map[string]checkpoint.Watermark // by write, once the epoch is being prepared

	running atomic.Int32 // tasks that the barrier has not passed
	staged  chan struct{}
}

func newEpoch(plan *checkpoint.Plan) *epoch {
	var attempt [8]byte
	rand.Read(attempt[:])
	return &epoch{
		plan: plan, attempt: hex.EncodeToString(attempt[:]), transactions: map[*sink]*transaction{}, opened: plan.Time,
		sealed: make(chan struct{}), staged: make(chan struct{}),
	}
}

// begin opens an epoch in every sink.
func (g *graph) begin(ctx context.Context, e *epoch) error {
	g.flow.opened++
	e.lane = g.flow.opened % lanes
	e.tallies = make([]tally, len(g.outlets))
	e.running.Store(int32(g.flow.count))
	// The transactions outlive the tasks' work on them, but a task that fails must not wait for another's blocked write.
	ctx, e.release = context.WithCancel(ctx)
	e.detach = context.AfterFunc(g.flow.ctx, e.release)
	described := connector.Epoch{ID: e.plan.Epoch, Attempt: e.attempt, Planned: isClosed(e.sealed), Ranges: func() map[string][]offsets.Range {
		select {
		case <-e.sealed:
		case <-ctx.Done():
		}
		if !isClosed(e.sealed) {
			return nil
		}
		return e.ranges
	}}
	for _, s := range g.sinks {
		described.Watermark = g.watermarkOf(s, e)
		begun, err := s.output.Begin(ctx, described)
		if err != nil {
			return err
		}
		e.transactions[s] = &transaction{Transaction: begun}
	}
	return nil
}

// seal says that the plan has all the epoch's ranges.
func (e *epoch) seal(sources []*source) {
	if isClosed(e.sealed) {
		return
	}
	e.ranges = map[string][]offsets.Range{}
	for _, s := range sources {
		e.ranges[s.name] = slices.DeleteFunc(slices.Clone(e.plan.Steps[s.key].Ranges), func(r offsets.Range) bool { return r.To <= r.From })
	}
	close(e.sealed)
}

// passed is called by each task once it has closed its writers and written its state.
func (e *epoch) passed() {
	if e.running.Add(-1) == 0 {
		e.detach()
		close(e.staged)
	}
}

func (e *epoch) saveState(ctx context.Context, place int, table *state.Table) (state.Stats, error) {
	if e.state == nil {
		return state.Stats{}, nil
	}
	return table.Checkpoint(e.fullState, func(block []byte) error { return e.state.Write(ctx, place, block) })
}

// abort releases an attempt that is certain not to commit.
func (g *graph) abort(e *epoch) {
	if !isClosed(e.staged) {
		g.stopTasks()
	}
	for _, transaction := range e.transactions {
		transaction.Abort()
	}
	if e.state != nil {
		e.state.Abort()
		e.spool.Abort()
	}
	if e.release != nil {
		e.release()
	}
}

// prepareSinks returns what the transactional sinks staged. The others finish writing.
func (g *graph) prepareSinks(ctx context.Context, e *epoch) (staged []checkpoint.Staged, err error) {
	defer fault.Recover(&err, "finishing a batch's output")
	if err := g.judgeBadRows(e); err != nil {
		return nil, err
	}
	for _, s := range g.sinks {
		var data []byte
		err := s.atWork(func() (err error) {
			data, err = e.transactions[s].Prepare(ctx)
			return err
		})
		if err != nil {
			return nil, err
		}
		if s.info.Transactional {
			staged = append(staged, checkpoint.Staged{Sink: s.info.ID, Data: data, Spooled: s.spooledAs(), Refused: e.transactions[s].refused.Load()})
		}
	}
	return staged, nil
}
