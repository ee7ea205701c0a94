package stream

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/plan/physical"
	"github.com/mbatch-engine/mbatch/internal/runtime/task"
	"github.com/mbatch-engine/mbatch/internal/state/checkpoint"
	"github.com/mbatch-engine/mbatch/offsets"
	"github.com/mbatch-engine/mbatch/ratecontrol"
	"github.com/mbatch-engine/mbatch/sources"
)

// counter is a transactional sink that counts its rows, with one transaction and one writer at a time.
type counter struct {
	failsAt       string // "prepare" or "answer"
	staged, count int64
	marker        *connector.Marker
}

var errBroken = errors.New("broken")

func (c *counter) fail(step string) error {
	if c.failsAt == step {
		return errBroken
	}
	return nil
}

func (c *counter) Describe(*arrow.Schema, connector.OutputMode) (connector.SinkInfo, error) {
	return connector.SinkInfo{Description: "counter", ID: "counter", Transactional: true}, nil
}

func (c *counter) Open(context.Context, connector.WriteSpec) (connector.Output, error) { return c, nil }
func (c *counter) Fence(context.Context) (*connector.Marker, error)                    { return c.marker, nil }
func (c *counter) Discard(context.Context) error                                       { return nil }
func (c *counter) NewWriter() (connector.Writer, error)                                { return c, nil }
func (c *counter) Prepare(context.Context) ([]byte, error)                             { return nil, c.fail("prepare") }
func (c *counter) Abort()                                                              {}
func (c *counter) Close() error                                                        { return nil }

func (c *counter) Begin(context.Context, connector.Epoch) (connector.Transaction, error) {
	c.staged = 0
	return c, nil
}

func (c *counter) Write(rows arrow.Record, _ bool) error {
	c.staged += rows.NumRows()
	return nil
}

func (c *counter) Commit(_ context.Context, marker connector.Marker, _ []byte) error {
	c.count, c.marker = c.count+c.staged, &marker
	return c.fail("answer")
}

// harness is a pipeline that copies numbers to a counter.
type harness struct {
	*testing.T
	in         sources.Memory[int64]
	out        counter
	checkpoint string
}

func newHarness(t *testing.T) *harness {
	h := &harness{T: t, checkpoint: t.TempDir()}
	h.check(h.in.Add(1, 2, 3))
	return h
}

func (h *harness) check(err error) {
	if h.Helper(); err != nil {
		h.Fatal(err)
	}
}

// recovered deploys and recovers, and returns a committer whose tasks run until stop.
func (h *harness) recovered(continuous bool) (c *committer, stop func()) {
	info, err := h.in.Describe()
	h.check(err)
	columns := []logical.Column{{ID: expr.NewColumnID(), Name: "value", Type: types.BigInt}}
	scan := &logical.Scan{Table: &logical.Table{Name: "in", Source: &h.in, Info: info, Fields: logical.Fields(columns)}, Output: columns, Fields: []int{0}}
	job := task.Job{Name: "test", Parallelism: 1, Continuous: continuous, Writes: []task.Write{{Plan: scan, Target: logical.Target{Sink: &h.out}, Mode: connector.Append}}}
	p := &deployer{Streaming: Streaming{Checkpoint: h.checkpoint}, given: job}
	h.check(p.preflight(h.Context()))
	c, err = p.resume(h.Context())
	h.check(err)
	c.done = func(*batch, error) {}
	c.StartTasks(h.Context())
	return c, func() { h.check(p.release(nil)) }
}

// commitAll runs what the source has as one epoch, with no trigger.
func (h *harness) commitAll(c *committer) error {
	s := c.Sources[0]
	step, _, err := s.Poll(h.Context(), connector.PlanRequest{From: s.Position})
	h.check(err)
	b := c.newBatch(&checkpoint.Plan{Epoch: c.nextEpoch, Steps: map[string]offsets.Step{s.Key: step}}, time.Now(), time.Now())
	h.check(c.RunBatch(h.Context(), b.Epoch))
	c.state.AdvanceSource(s, step)
	h.check(c.recordSources(h.Context(), b))
	c.startCommit(h.Context(), b)
	return c.awaitCommit().err
}

func TestRecoveryGoesOnFromTheCommitPoint(t *testing.T) {
	for failsAt, next := range map[string]int64{"": 1, "prepare": 0, "answer": 1} {
		h := newHarness(t)
		h.out.failsAt = failsAt
		c, stop := h.recovered(false)
		if err := h.commitAll(c); errors.Is(err, errBroken) != (failsAt != "") || (c.log.Last != nil) != (failsAt == "") {
			t.Errorf("failing at %q gives %v, and the last commit %v", failsAt, err, c.log.Last)
		}
		stop()
		h.out.failsAt = ""
		if c, stop = h.recovered(false); c.nextEpoch != next {
			t.Errorf("after failing at %q the next epoch is %d", failsAt, c.nextEpoch)
		}
		h.check(h.in.Add(4))
		h.check(h.commitAll(c))
		if stop(); h.out.count != 4 {
			t.Errorf("after failing at %q the sink has %d rows", failsAt, h.out.count)
		}
	}
}

func TestATriggerDrainsInEitherModeAndReportsEachRowOnce(t *testing.T) {
	for _, continuous := range []bool{false, true} {
		h, read := newHarness(t), int64(0)
		c, stop := h.recovered(continuous)
		c.done = func(b *batch, _ error) { read += b.report.Sources[0].Rows }
		settings := Streaming{Drain: true, Continuous: continuous, Interval: time.Hour, Rate: ratecontrol.Defaults()}
		z, err := newSizer(settings.Rate, 0)
		h.check(err)
		loop := &trigger{committer: c, Streaming: settings, sizer: z, waiters: &waiters{}, monitor: &task.Monitor{}, stopping: t.Context(), planning: t.Context()}
		h.check(loop.run(t.Context()))
		if stop(); h.out.count != 3 || read != 3 {
			t.Errorf("with continuous = %v, %d rows were reported and %d committed", continuous, read, h.out.count)
		}
	}
}

func TestASizerFollowsTheBacklogsAndTheTimeThatWorkTakes(t *testing.T) {
	source := func(key string, paced bool) *task.Source {
		return &task.Source{Key: key, Source: &physical.Source{Table: &logical.Table{Info: connector.SourceInfo{Paced: paced}}}}
	}
	all := []*task.Source{source("busy", true), source("quiet", true), source("files", false)}
	z, _ := newSizer(ratecontrol.Defaults(), roundTime)
	z.note(all[0], offsets.Step{Ranges: []offsets.Range{{To: 1000, Lag: 1e12}}})
	z.Observe(ratecontrol.Sample{End: time.Now(), Offsets: 1000, Duration: roundTime / 8, Lagging: true})
	for i, want := range []int64{7000, 1000, 0} {
		if got := z.budgetOf(all[i], all); got != want && got != want-1 {
			t.Errorf("%s may read %d", all[i].Key, got)
		}
	}
}
