package task

import (
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/state"
)

// mostHeldBytes bounds what a task prepares ahead of its turn.
const mostHeldBytes = 4 << 20

// exchange is one task's way into a stage. It is pushed the input's columns and then the keys.
type exchange struct {
	*stageInput
	task   *task
	sender int

	keys      state.Keys
	byShard   [][]int32
	held      []heldBatch
	heldBytes int
}

type heldBatch struct {
	*shuffleBatch
	to *shard
}

func (in *stageInput) newExchange(t *task) operator.Output {
	in.stage.senders++
	return addEndpoint(t, &exchange{stageInput: in, task: t, sender: in.stage.senders - 1})
}

func (x *exchange) Push(b *vec.Batch) error {
	x.task.handOver(x.target(), b.Len)
	shards, width := x.stage.shards, len(x.columns)
	if len(shards) == 1 {
		p := x.hold(shards[0], b)
		p.rows.AppendRange(b, 0, b.Len)
		p.keys.Encode(b.Columns[width:], b.Len)
	} else {
		x.keys.Encode(b.Columns[width:], b.Len)
		for number, rows := range x.partition() {
			if len(rows) > 0 {
				p := x.hold(shards[number], b)
				p.rows.AppendRows(b, rows)
				p.keys.Gather(&x.keys, rows)
			}
		}
	}
	if x.heldBytes += b.Size() + 8*b.Len; !x.task.hasTurn() && x.heldBytes < mostHeldBytes {
		return nil
	}
	if err := x.task.awaitTurn(); err != nil {
		return err
	}
	return x.release()
}

// hold returns an empty shuffle batch for rows of b, which the next release sends.
func (x *exchange) hold(to *shard, b *vec.Batch) *shuffleBatch {
	p := x.batches.Get().(*shuffleBatch)
	p.rows.Reset()
	p.rows.Deletes = b.Deletes
	x.held = append(x.held, heldBatch{p, to})
	return p
}

// partition returns the rows that go to each shard.
func (x *exchange) partition() [][]int32 {
	shards := len(x.stage.shards)
	if x.byShard == nil {
		x.byShard = make([][]int32, shards)
	}
	for number := range x.byShard {
		x.byShard[number] = x.byShard[number][:0]
	}
	for row, hash := range x.keys.Hashes {
		rows := &x.byShard[state.Shard(hash, shards)]
		*rows = append(*rows, int32(row))
	}
	return x.byShard
}

func (x *exchange) release() error {
	for _, p := range x.held {
		if err := x.send(p.to, message{shuffleBatch: p.shuffleBatch, progress: progress{now: x.task.clock.Now}}); err != nil {
			return err
		}
	}
	clear(x.held)
	x.held, x.heldBytes = x.held[:0], 0
	return nil
}

func (x *exchange) pass(m controlEvent) error {
	for _, shard := range x.stage.shards {
		if err := x.send(shard, message{progress: progress{m.watermark(x.stage.write), m.now}, barrier: m.barrier}); err != nil {
			return err
		}
	}
	return nil
}

func (x *exchange) send(to *shard, m message) error {
	m.epoch, m.sender = x.task.epoch, x.sender
	inbox := to.inbox[m.epoch.lane]
	select {
	case inbox <- m:
		return nil
	default:
	}
	x.task.vertex.blocked.Add(1)
	defer x.task.vertex.blocked.Add(-1)
	return send(x.task.ctx, inbox, m)
}

func (x *exchange) target() *vertex { return x.stage.vertex }
