package engine

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/mbatch-engine/mbatch/internal/checkpoint"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/operator"
	"github.com/mbatch-engine/mbatch/internal/plan"
	"github.com/mbatch-engine/mbatch/internal/state"
	"github.com/mbatch-engine/mbatch/internal/vec"
)

// queueLength is how many parcels may wait for one shard.
const queueLength = 8

// stage is a keyed operator and the stateless ones after it.
type stage struct {
	write        *write
	owner        string // names its state in the checkpoint
	origin       checkpoint.Origin
	operatorName string // as in Spark's progress
	inputs       []*stageInput
	keyed        bool // without keys there is one shard
	newOperator  func(operator.Env) operator.Keyed
	output       builder
	views        []*checkpoint.View // of its first tables; nil for one that users cannot read

	shards     []*shard
	senders    int // exchanges, each of which ends an epoch with a barrier
	firstTable int // the place of its first table among the checkpoint's
}

// stageInput is the left or only input of a stage, or its right one.
type stageInput struct {
	stage     *stage
	right     bool
	columns   []plan.Column // the operator's, and then the row that each of lateSinks would get
	lateSinks []*sink
	parcels   sync.Pool
}

func (s *stage) addInput(columns []plan.Column, lateSinks ...*sink) *stageInput {
	in, columnTypes := &stageInput{stage: s, right: len(s.inputs) > 0, columns: columns, lateSinks: lateSinks}, typesOf(refs(columns))
	in.parcels.New = func() any { return &parcel{input: in, rows: vec.NewBatch(columnTypes)} }
	s.inputs = append(s.inputs, in)
	return in
}

// visible returns the columns that the operator gets.
func (in *stageInput) visible() []plan.Column { return in.columns[:len(in.columns)-len(in.lateSinks)] }

// shard is the task that runs a stage for some key groups.
type shard struct {
	task
	stage     *stage
	number    int
	operator  operator.Keyed
	tables    []*state.Table
	budget    *state.Budget
	inbox     chan message
	watermark int64 // the last that the operator got

	parcel      *parcel // at hand
	lateOutputs map[*sink]operator.Output

	// Of the last epoch.
	stats    []state.Stats // by table
	lateRows int64
}

// message is rows, or else a barrier with the sender's watermark.
type message struct {
	*parcel
	watermark int64
}

// parcel is a copy of rows, and their keys, on the way to a shard.
type parcel struct {
	input *stageInput
	rows  *vec.Batch
	keys  state.Keys
}

func (s *stage) makeShards(parallelism int) {
	if !s.keyed {
		parallelism = 1
	}
	for number := range parallelism {
		sh := &shard{stage: s, number: number, inbox: make(chan message, queueLength)}
		env := operator.Env{Input: plan.IDs(s.inputs[0].visible()), Clock: &sh.clock, Out: s.output(&sh.task), Late: sh.late}
		if len(s.inputs) > 1 {
			env.Right = plan.IDs(s.inputs[1].visible())
		}
		sh.operator, sh.lateOutputs = s.newOperator(env), map[*sink]operator.Output{}
		for _, in := range s.inputs {
			for _, sink := range in.lateSinks {
				sh.lateOutputs[sink] = sink.input(&sh.task)
			}
		}
		sh.tables = sh.operator.Tables()
		sh.stats = make([]state.Stats, len(sh.tables))
		s.shards = append(s.shards, sh)
	}
}

// keepsState reports whether the stage holds anything from one epoch to the next.
func (s *stage) keepsState() bool {
	return slices.ContainsFunc(s.shards[0].tables, func(t *state.Table) bool { return !t.Layout().Transient })
}

func (sh *shard) run(ctx context.Context, e *epoch) (err error) {
	defer fault.Recover(&err, "running the query")
	sh.begin(ctx, e)
	sh.seed(sh.stage.owner, sh.number)
	sh.lateRows = 0
	watermark := int64(math.MaxInt64)
	for barriers := 0; barriers < sh.stage.senders; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case m := <-sh.inbox:
			if m.parcel == nil {
				barriers, watermark = barriers+1, min(watermark, m.watermark)
				continue
			}
			if err := sh.relieved(sh.process(m.parcel)); err != nil {
				return err
			}
		}
	}
	return sh.endEpoch(watermark)
}

func (sh *shard) process(p *parcel) error {
	defer p.input.parcels.Put(p)
	sh.parcel = p
	rows := &vec.Batch{Columns: slices.Clip(p.rows.Columns[:len(p.input.visible())]), Len: p.rows.Len, Deletes: p.rows.Deletes}
	if p.input.right {
		return sh.operator.(operator.Binary).ProcessRight(rows, &p.keys)
	}
	return sh.operator.Process(rows, &p.keys)
}

func (sh *shard) endEpoch(watermark int64) error {
	sh.watermark = max(sh.watermark, watermark)
	passedOn, err := sh.operator.Advance(sh.watermark)
	if err := sh.relieved(err); err != nil {
		return err
	}
	if err := sh.relieved(sh.operator.Flush()); err != nil {
		return err
	}
	if err := sh.finish(func(*write) int64 { return passedOn }); err != nil {
		return err
	}
	for i, table := range sh.tables {
		if sh.stats[i], err = sh.epoch.saveState(sh.ctx, sh.stage.firstTable+i, table); err != nil {
			return err
		}
	}
	return nil
}
