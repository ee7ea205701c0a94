package groupstate

import (
	"context"
	"fmt"
	"slices"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/dataframe"
	"github.com/mbatch-engine/mbatch/internal/data/gotype"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/frontend/session"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/plan/physical"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator/group"
	"github.com/mbatch-engine/mbatch/internal/runtime/task"
	"github.com/mbatch-engine/mbatch/internal/state"
)

// harness is what a Tester has in place of the engine: one operator, from its start or restart on.
type harness struct {
	session   *session.Session
	node      *logical.GroupState
	operator  operator.Binary
	clock     expr.Clock
	out       *vec.Batch
	committed *checkpoint
}

// checkpoint is what a Tester's batches have stored.
type checkpoint struct {
	traits    []string
	layouts   []state.Layout // by table; nil before the first batch
	blocks    [][][]byte
	watermark int64
}

// shape is a stream that is only planned with.
type shape struct {
	connector.Source
	fields []types.Field
}

func (s shape) Describe() (connector.SourceInfo, error) {
	return connector.SourceInfo{Description: "the tester", Schema: types.ArrowSchema(s.fields)}, nil
}

// planTest applies a function to a stream of the given columns and then, out of the function's sight, those of K.
func planTest[K, In, Out any](f Function[K, In, Out], fields []types.Field, eventTime string) (session.Frame, error) {
	writer, err := gotype.NewRowWriter[K]()
	if err != nil {
		return session.Frame{}, err
	}
	var hidden []string
	var keys []any
	for i, key := range writer.Fields {
		hidden = append(hidden, fmt.Sprint("key ", i))
		keys = append(keys, dataframe.Col(hidden[i]).As(key.Name))
		fields = append(slices.Clip(fields), types.Field{Name: hidden[i], Type: key.Type})
	}
	rows := dataframe.NewSession().ReadStream(shape{fields: fields}, "")
	if eventTime != "" {
		rows = rows.WithWatermark(eventTime, 0)
	} else if f.options.Time == EventTime {
		return session.Frame{}, fault.Script("INVALID_PARAMETER_VALUE", "%s goes by event time, so NewTester needs the name of that column", f.name)
	}
	return session.Frame(f.Apply(rows.Drop(hidden...).GroupBy(keys...))), nil
}

func newHarness[K, In, Out any](f Function[K, In, Out], fields []types.Field, eventTime string, committed *checkpoint) (*harness, error) {
	frame, err := planTest(f, fields, eventTime)
	if err != nil {
		return nil, err
	}
	s, relation, err := frame.Parts()
	if err != nil {
		return nil, err
	}
	h := &harness{session: s, node: relation.Node.(*logical.GroupState), committed: committed}
	env := operator.Env{Clock: &h.clock, Out: h, Late: func(*vec.Batch, []int32) error { return nil }}
	h.operator = group.New(env, physical.GroupSpec(h.node))
	return h, h.restore()
}

func (h *harness) traits() []string { return physical.GroupSpec(h.node).Traits() }

func (h *harness) outputFields() []types.Field { return logical.Fields(h.node.Output) }

// Push takes the operator's output.
func (h *harness) Push(b *vec.Batch) error {
	h.out.AppendRange(b, 0, b.Len)
	return nil
}

func (h *harness) restore() error {
	tables := h.operator.Tables()
	for i, stored := range h.committed.layouts {
		if layout := tables[i].Layout(); layout.Name != stored.Name || !slices.Equal(h.traits(), h.committed.traits) {
			return fault.Script("STATE_STORE_KEY_SCHEMA_NOT_COMPATIBLE", "the state does not fit the function").
				WithHint("A restart cannot change the time mode, nor between Process and the other kinds.")
		}
		for _, block := range h.committed.blocks[i] {
			if err := state.Restore(tables[i:i+1], state.Conversion{Values: state.InPlace(len(stored.Columns))}, block); err != nil {
				return err
			}
		}
	}
	_, err := h.operator.Advance(h.committed.watermark)
	return err
}

func (h *harness) run(keys, rows *vec.Batch, now, watermark int64) (*vec.Batch, error) {
	h.clock.Now, h.out = now, vec.NewBatch(types.Of(h.outputFields()))
	if err := h.feedInitialState(); err != nil {
		return nil, err
	}
	if err := h.feed(keys, rows); err != nil {
		return nil, err
	}
	if _, err := h.operator.Advance(watermark); err != nil {
		return nil, err
	}
	if err := h.operator.Flush(); err != nil {
		return nil, err
	}
	return h.out, h.commit(watermark)
}

func (h *harness) feedInitialState() error {
	if h.node.Initial == nil || h.committed.layouts != nil {
		return nil
	}
	b, err := task.Collect(context.Background(), h.session.Job(), h.node.Initial)
	if err != nil {
		return err
	}
	var keys state.Keys
	keys.Encode(b.Columns[:len(h.node.Keys)], b.Len)
	return h.operator.ProcessRight(&vec.Batch{Columns: b.Columns[len(h.node.Keys):], Len: b.Len}, &keys)
}

func (h *harness) feed(keys, rows *vec.Batch) error {
	if rows.Len == 0 {
		return nil
	}
	carried := &vec.Batch{Len: rows.Len}
	for _, item := range slices.Concat(h.node.Rows, h.node.Time) {
		carried.Columns = append(carried.Columns, rows.Columns[logical.IndexOf(h.node.Input.Columns(), item.Expr.Column)])
	}
	var encoded state.Keys
	encoded.Encode(keys.Columns, keys.Len)
	return h.operator.Process(carried, &encoded)
}

func (h *harness) commit(watermark int64) error {
	c := h.committed
	c.watermark = watermark
	for i, table := range h.operator.Tables() {
		if i == len(c.layouts) {
			c.layouts, c.blocks, c.traits = append(c.layouts, table.Layout()), append(c.blocks, nil), h.traits()
		}
		_, err := table.Checkpoint(false, func(block []byte) error {
			c.blocks[i] = append(c.blocks[i], slices.Clone(block))
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
