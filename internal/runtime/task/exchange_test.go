package task

import (
	"cmp"
	"slices"
	"testing"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/plan/physical"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/state/checkpoint"
)

// newTestStage returns a keyed stage of one BIGINT column that passes its rows to out. Its shards are not running.
func newTestStage(shards int, out builder) (*stage, *stageInput) {
	s := &stage{vertex: &vertex{}, write: &write{Write: &physical.Write{}}, keyed: true, newOperator: operator.NewFunnel, output: out}
	in := s.addInput([]logical.Column{{Type: types.BigInt}}, lateColumns{})
	s.makeShards(Job{Parallelism: shards}.WithDefaults(), true)
	return s, in
}

// keyedBy returns rows that are their own keys.
func keyedBy(values ...int64) *vec.Batch {
	column := vec.New(types.BigInt)
	copy(vec.Extend[int64](column, len(values)), values)
	return &vec.Batch{Columns: []*vec.Vector{column, column}, Len: len(values)}
}

type collected []int64

func (c *collected) Push(b *vec.Batch) error {
	*c = append(*c, vec.Values[int64](b.Columns[0])...)
	return nil
}

func TestAnExchangeHoldsRowsUntilItsTurnAndSendsEachKeyToOneShard(t *testing.T) {
	s, in := newTestStage(3, func(*task) operator.Output { return &collected{} })
	turn := make(chan struct{})
	sender := &task{ctx: t.Context(), epoch: newEpoch(&checkpoint.Plan{}), vertex: &vertex{}, turn: turn}
	x := in.newExchange(sender)
	if err := x.Push(keyedBy(1, 2, 3, 4, 5, 6, 7, 8)); err != nil || slices.ContainsFunc(s.shards, func(sh *shard) bool { return len(sh.inbox[0]) > 0 }) {
		t.Fatalf("rows were sent out of turn: %v", err)
	}
	close(turn)
	if err := x.Push(keyedBy(1, 2, 3, 4, 5, 6, 7, 8)); err != nil {
		t.Fatal(err)
	}
	rows := 0
	for _, sh := range s.shards {
		var got collected
		for len(sh.inbox[0]) > 0 {
			_ = got.Push((<-sh.inbox[0]).rows)
		}
		if rows += len(got); !slices.Equal(got[:len(got)/2], got[len(got)/2:]) || len(got) == 16 {
			t.Errorf("shard %d got %v", sh.number, got)
		}
	}
	if rows != 16 {
		t.Errorf("%d rows arrived", rows)
	}
}

func TestAShardAlignsBarriers(t *testing.T) {
	var got collected
	s, in := newTestStage(1, func(*task) operator.Output { return &got })
	fast, slow, sh := &task{ctx: t.Context(), vertex: &vertex{}}, &task{ctx: t.Context(), vertex: &vertex{}}, s.shards[0]
	exchanges := map[*task]operator.Output{fast: in.newExchange(fast), slow: in.newExchange(slow)}
	epochs := []*Epoch{newEpoch(&checkpoint.Plan{}), newEpoch(&checkpoint.Plan{})}
	epochs[1].lane = 1
	for _, step := range []struct {
		from         *task
		epoch, value int64
	}{{fast, 0, 1}, {fast, 1, 10}, {slow, 0, 2}, {slow, 1, 20}} {
		step.from.epoch = epochs[step.epoch]
		barrier := controlEvent{epoch: step.from.epoch, watermark: func(*write) int64 { return step.value }, barrier: true}
		if err := cmp.Or(exchanges[step.from].Push(keyedBy(step.value)), step.from.pass(barrier)); err != nil {
			t.Fatal(err)
		}
	}
	sh.ctx, sh.senders = t.Context(), make([]progress, s.senders)
	for lane, want := range []collected{{1, 2}, {1, 2, 10, 20}} {
		if err := sh.runEpoch(sh.inbox[lane]); err != nil || !slices.Equal(got, want) || sh.ended.watermark != want[2*lane] {
			t.Errorf("after epoch %d the rows are %v and the watermark is %d: %v", lane, got, sh.ended.watermark, err)
		}
	}
}
