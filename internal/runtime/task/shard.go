package task

import (
	"context"
	"math"
	"slices"
	"sync/atomic"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/state"
)

const (
	// queueLength is how many messages may wait for one shard in one epoch.
	queueLength = 8
	// lanes is how many epochs can be in the tasks at once. Each has a queue of its own, and a shard reads only that
	// of its epoch. So barriers are aligned: a sender that is past one fills the next queue, and then waits.
	lanes = 2
)

// shard is the task that runs a stage for some key groups.
type shard struct {
	task
	stage    *stage
	number   int
	operator operator.Keyed
	tables   []*state.Table
	budget   *state.Budget
	pressure chan struct{} // from the memory pool
	inbox    [lanes]chan message

	senders   []progress
	watermark int64 // the last that the operator got
	passedOn  progress
	latest    int64 // the latest clock time that any message had
	hasRows   bool  // since the last advance
	outlook   atomic.Pointer[outlook]

	batch       *shuffleBatch // at hand
	lateOutputs map[*Sink]operator.Output
	lateRows    int64
	ended       shardResult
}

// progress is how far event time and the clock have come.
type progress struct{ watermark, now int64 }

// shardResult is a shard at the end of its last epoch.
type shardResult struct {
	stats     []state.Stats // by table
	lateRows  int64
	watermark int64
}

// message is rows, or else a control event.
type message struct {
	*shuffleBatch
	progress
	epoch   *Epoch
	sender  int
	barrier bool
}

// shuffleBatch is a copy of rows, and their keys, on the way to a shard.
type shuffleBatch struct {
	input *stageInput
	rows  *vec.Batch
	keys  state.Keys
}

func (sh *shard) serve() error {
	sh.senders, sh.passedOn.watermark = make([]progress, sh.stage.senders), math.MinInt64
	for lane := 1; ; lane++ {
		if err := sh.runEpoch(sh.inbox[lane%lanes]); err != nil {
			return err
		}
	}
}

func (sh *shard) runEpoch(inbox <-chan message) error {
	// Ticks that queue up are served by one advance, but rows put it off only so long.
	sinceTick := 0
	for barriers := 0; barriers < len(sh.senders); {
		var m message
		select {
		case <-sh.ctx.Done():
			return context.Cause(sh.ctx)
		case <-sh.pressure:
			if err := sh.spillAfter(nil); err != nil {
				return err
			}
			continue
		case m = <-inbox:
		}
		if m.epoch != sh.epoch {
			sh.beginEpoch(m.epoch)
		}
		sh.latest = max(sh.latest, m.now)
		if m.shuffleBatch != nil {
			if err := sh.process(m.shuffleBatch); err != nil {
				return err
			}
		} else if sh.senders[m.sender] = m.progress; m.barrier {
			barriers++
		}
		if sinceTick > 0 || m.shuffleBatch == nil && !m.barrier {
			sinceTick++
		}
		if sinceTick > 0 && (len(inbox) == 0 || sinceTick > 2*queueLength) && barriers < len(sh.senders) {
			if err := sh.tick(); err != nil {
				return err
			}
			sinceTick = 0
		}
	}
	return sh.endEpoch()
}

func (sh *shard) beginEpoch(e *Epoch) {
	sh.epoch, sh.lateRows, sh.passedOn.now = e, 0, e.opened
	sh.seed(e.Plan.Seed, sh.stage.owner, sh.number)
	sh.clock.Begin(sh.number)
	for i := range sh.senders {
		sh.senders[i] = progress{math.MinInt64, e.opened}
	}
}

func (sh *shard) process(p *shuffleBatch) error {
	sh.enter(sh.stage.vertex)
	defer sh.leave()
	defer p.input.batches.Put(p)
	sh.batch, sh.clock.Now, sh.hasRows = p, sh.latest, true
	rows := &vec.Batch{Columns: slices.Clip(p.rows.Columns[:len(p.input.visible())]), Len: p.rows.Len, Deletes: p.rows.Deletes}
	if p.input.right {
		return sh.spillAfter(sh.operator.(operator.Binary).ProcessRight(rows, &p.keys))
	}
	return sh.spillAfter(sh.operator.Process(rows, &p.keys))
}

// advance moves the operator to the earliest of its senders.
func (sh *shard) advance() (err error) {
	earliest := sh.senders[0]
	for _, sender := range sh.senders[1:] {
		earliest = progress{min(earliest.watermark, sender.watermark), min(earliest.now, sender.now)}
	}
	sh.clock.Now, sh.passedOn.now = earliest.now, earliest.now
	// In continuous mode rows are followed by the watermark that they caused. A user's function gets them before it.
	if sh.stage.continuous && sh.hasRows && earliest.watermark > sh.watermark && sh.isPrompt() {
		_, err := sh.operator.Advance(sh.watermark)
		if err := sh.spillAfter(err); err != nil {
			return err
		}
	}
	sh.watermark, sh.hasRows = max(sh.watermark, earliest.watermark), false
	sh.passedOn.watermark, err = sh.operator.Advance(sh.watermark)
	return sh.spillAfter(err)
}

func (sh *shard) isPrompt() bool {
	prompt, ok := sh.operator.(operator.Prompt)
	return ok && prompt.IsPrompt()
}

func (sh *shard) tick() error {
	sh.enter(sh.stage.vertex)
	defer sh.leave()
	if sh.isPrompt() {
		if err := sh.advance(); err != nil {
			return err
		}
	}
	return sh.passOn(false)
}

func (sh *shard) passOn(barrier bool) error {
	sh.publishOutlook()
	return sh.pass(controlEvent{epoch: sh.epoch, now: sh.passedOn.now, watermark: func(*write) int64 { return sh.passedOn.watermark }, barrier: barrier})
}

func (sh *shard) endEpoch() (err error) {
	sh.enter(sh.stage.vertex)
	defer sh.leave()
	if err := sh.advance(); err != nil {
		return err
	}
	if err := sh.spillAfter(sh.operator.Flush()); err != nil {
		return err
	}
	if err := sh.passOn(true); err != nil {
		return err
	}
	for i, table := range sh.tables {
		if sh.ended.stats[i], err = sh.epoch.saveState(sh.ctx, sh.stage.firstTable+i, table); err != nil {
			return err
		}
	}
	sh.ended.lateRows, sh.ended.watermark = sh.lateRows, sh.watermark
	sh.epoch.passed()
	return nil
}

// outlook is when time alone gives a shard work. Other goroutines may read it while the shard runs.
type outlook struct {
	watermark  int64
	lastExpiry int64 // in event time, or math.MinInt64
	firstTimer int64 // on the clock, or state.Never
}

func (sh *shard) publishOutlook() {
	o := outlook{sh.watermark, math.MinInt64, state.Never}
	for _, table := range sh.tables {
		switch clock := table.Layout().Clock; {
		case clock == state.ProcessingTime:
			o.firstTimer = min(o.firstTimer, table.FirstExpiry())
		case clock == state.EventTime && table.Len() > 0 && table.LastExpiry() >= sh.watermark:
			o.lastExpiry = max(o.lastExpiry, table.LastExpiry())
		}
	}
	if lingering, ok := sh.operator.(operator.Lingering); ok {
		if o.lastExpiry = min(o.lastExpiry, lingering.LastDue()); o.lastExpiry < sh.watermark {
			o.lastExpiry = math.MinInt64
		}
	}
	sh.outlook.Store(&o)
}
