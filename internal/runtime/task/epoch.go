package task

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"slices"
	"sync/atomic"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/fault/crashpoint"
	"github.com/mbatch-engine/mbatch/internal/state"
	"github.com/mbatch-engine/mbatch/internal/state/checkpoint"
	"github.com/mbatch-engine/mbatch/offsets"
)

// Epoch is one attempt to run a plan. In continuous mode the plan grows until the barrier.
type Epoch struct {
	Plan         *checkpoint.Plan
	Attempt      string
	transactions map[*Sink]*transaction
	tallies      []tally // by side output
	late         lateRows
	state        *checkpoint.StateWriter // nil in a static query
	spool        *checkpoint.StateWriter // likewise
	FullState    bool                    // the state file stands alone

	lane    int   // of the shards' inboxes
	opened  int64 // no row of the epoch sees an earlier time
	Release context.CancelFunc
	detach  func() bool // from the failure of the tasks

	ranges map[string][]offsets.Range // once sealed is closed
	sealed chan struct{}

	watermarks map[string]checkpoint.Watermark // by write, once the epoch is being prepared

	running atomic.Int32 // tasks that the barrier has not passed
	staged  chan struct{}
}

func newEpoch(plan *checkpoint.Plan) *Epoch {
	var attempt [8]byte
	rand.Read(attempt[:])
	return &Epoch{
		Plan: plan, Attempt: hex.EncodeToString(attempt[:]), transactions: map[*Sink]*transaction{}, opened: plan.Time,
		sealed: make(chan struct{}), staged: make(chan struct{}),
	}
}

// Begin opens an epoch in every sink.
func (g *Graph) Begin(ctx context.Context, e *Epoch) error {
	g.flow.opened++
	e.lane = g.flow.opened % lanes
	e.tallies = make([]tally, len(g.sideOutputs))
	e.running.Store(int32(g.flow.count))
	// The transactions outlive the tasks' work on them, but a task that fails must not wait for another's blocked write.
	ctx, e.Release = context.WithCancel(ctx)
	e.detach = context.AfterFunc(g.flow.ctx, e.Release)
	described := connector.Epoch{ID: e.Plan.Epoch, Attempt: e.Attempt, Planned: isClosed(e.sealed), Ranges: func() map[string][]offsets.Range {
		select {
		case <-e.sealed:
		case <-ctx.Done():
		}
		if !isClosed(e.sealed) {
			return nil
		}
		return e.ranges
	}}
	for _, s := range g.Sinks {
		described.Watermark = g.watermarkOf(s, e)
		begun, err := s.Output.Begin(ctx, described)
		if err != nil {
			return err
		}
		e.transactions[s] = &transaction{Transaction: begun}
	}
	return nil
}

// seal says that the plan has all the epoch's ranges.
func (e *Epoch) seal(sources []*Source) {
	if isClosed(e.sealed) {
		return
	}
	e.ranges = map[string][]offsets.Range{}
	for _, s := range sources {
		e.ranges[s.Name] = slices.DeleteFunc(slices.Clone(e.Plan.Steps[s.Key].Ranges), func(r offsets.Range) bool { return r.To <= r.From })
	}
	close(e.sealed)
}

// passed is called by each task once it has closed its writers and written its state.
func (e *Epoch) passed() {
	if e.running.Add(-1) == 0 {
		e.detach()
		close(e.staged)
	}
}

func (e *Epoch) saveState(ctx context.Context, place int, table *state.Table) (state.Stats, error) {
	if e.state == nil {
		return state.Stats{}, nil
	}
	return table.Checkpoint(e.FullState, func(block []byte) error { return e.state.Write(ctx, place, block) })
}

// Abort releases an attempt that is certain not to commit.
func (g *Graph) Abort(e *Epoch) {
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
	if e.Release != nil {
		e.Release()
	}
}

// PrepareSinks returns what the transactional sinks staged. The others finish writing.
func (g *Graph) PrepareSinks(ctx context.Context, e *Epoch) (staged []checkpoint.Staged, err error) {
	defer fault.Recover(&err, "finishing a batch's output")
	if err := g.judgeBadRows(e); err != nil {
		return nil, err
	}
	for _, s := range g.Sinks {
		var data []byte
		err := s.atWork(func() (err error) {
			data, err = e.transactions[s].Prepare(ctx)
			return err
		})
		if err != nil {
			return nil, err
		}
		if s.Info.Transactional {
			staged = append(staged, checkpoint.Staged{Sink: s.Info.ID, Data: data, Spooled: s.spooledAs(), Refused: e.transactions[s].refused.Load()})
		}
	}
	return staged, nil
}

func (g *Graph) CommitSinks(ctx context.Context, marker connector.Marker, sinks []checkpoint.Staged) error {
	for _, staged := range sinks {
		s := g.sinkWithID(staged.Sink)
		if err := s.atWork(func() error { return s.Transactional().Commit(ctx, marker, staged.Data) }); err != nil {
			return err
		}
		if err := crashpoint.Fail("committed"); err != nil {
			return err
		}
	}
	return nil
}

// Await waits until the epoch's barrier has passed every task.
func (g *Graph) Await(e *Epoch) error { return g.flow.await(e.staged) }

// ShowedRows reports whether a sink without transactions got rows of the epoch.
func (e *Epoch) ShowedRows() bool {
	for s, transaction := range e.transactions {
		if !s.Info.Transactional && transaction.rows.Load() > 0 {
			return true
		}
	}
	return false
}

// NewEpoch returns an attempt at a plan that writes its state to a checkpoint.
func NewEpoch(plan *checkpoint.Plan, log *checkpoint.Log) *Epoch {
	e := newEpoch(plan)
	e.state, e.spool = log.NewStateWriter(plan.Epoch, e.Attempt), log.NewSpoolWriter(plan.Epoch, e.Attempt)
	return e
}
