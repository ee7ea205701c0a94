// Package lookup joins rows to the answers of asynchronous requests.
package lookup

import (
	"context"
	"slices"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/state"
)

// mostWaitingRows bounds memory when answers are slow. It is far more than the requests under way need.
const mostWaitingRows = 8 * vec.ChunkRows

// noRows is the answer to a key that has a NULL.
var noRows = func() *answer {
	a := &answer{value: []byte{vec.EncodedNull}, retired: true}
	a.ready.Store(true)
	return a
}()

// chunk is a copy of a batch, of which some rows still wait.
type chunk struct {
	rows    *vec.Batch
	answers []*answer
	waiting []int32
}

type joiner struct {
	*requests
	ctx       func() context.Context
	out       operator.Output
	keyPlaces []int
	chunks    []*chunk
	pool      vec.Pool
	encoded   []byte
}

// NewOperator returns an operator that adds to each row, as a last column, the rows that its key finds.
// The key is the columns at keyPlaces. Requests end with the context that ctx gives at the time.
func NewOperator(ctx func() context.Context, out operator.Output, spec *Spec, keyPlaces []int) operator.Keyed {
	return &joiner{requests: newRequests(spec), ctx: ctx, out: out, keyPlaces: keyPlaces}
}

func (o *joiner) Process(b *vec.Batch, _ *state.Keys) error {
	c, keys := &chunk{rows: &vec.Batch{Len: b.Len}}, &vec.Batch{Len: b.Len}
	for _, column := range b.Columns {
		c.rows.Columns = append(c.rows.Columns, column.Clone())
	}
	for _, place := range o.keyPlaces {
		keys.Columns = append(keys.Columns, b.Columns[place])
	}
	now := time.Now()
	for row := range b.Len {
		a := noRows
		if o.EveryRow || !slices.ContainsFunc(keys.Columns, func(column *vec.Vector) bool { return column.IsNull(row) }) {
			var err error
			o.encoded = keys.Encode(o.encoded[:0], row)
			if a, err = o.ask(o.ctx(), keys, row, o.encoded, now); err != nil {
				return err
			}
		}
		c.answers, c.waiting = append(c.answers, a), append(c.waiting, int32(row))
	}
	o.chunks = append(o.chunks, c)
	if err := o.send(o.ctx()); err != nil {
		return err
	}
	return o.drain(mostWaitingRows)
}

// drain emits rows as their answers come, until the chunks that are left have no more than most.
func (o *joiner) drain(most int) error {
	for {
		held := 0
		for _, c := range o.chunks {
			if o.Unordered || held == 0 {
				if err := o.emitReady(c); err != nil {
					return err
				}
			}
			if len(c.waiting) > 0 {
				held += c.rows.Len
			}
		}
		if o.chunks = slices.DeleteFunc(o.chunks, func(c *chunk) bool { return len(c.waiting) == 0 }); held <= most {
			return nil
		}
		if err := o.await(o.ctx()); err != nil {
			return err
		}
		time.Sleep(time.Millisecond) // lets answers gather, so that they leave in batches
	}
}

func (o *joiner) emitReady(c *chunk) error {
	o.pool.Reset()
	ready, result, passed := o.pool.Rows(len(c.waiting)), o.pool.New(o.Result), 0
	for i, row := range c.waiting {
		a := c.answers[row]
		if a.ready.Load() {
			ready = append(ready, row)
			result.AppendEncoded(a.value)
			o.retire(a)
		} else if !o.Unordered {
			break
		} else {
			c.waiting[passed] = c.waiting[i]
			passed++
		}
	}
	if o.Unordered {
		c.waiting = c.waiting[:passed]
	} else {
		c.waiting = c.waiting[len(ready):]
	}
	if len(ready) == 0 {
		return nil
	}
	b := &vec.Batch{Len: len(ready)}
	for _, column := range c.rows.Columns {
		b.Columns = append(b.Columns, o.pool.New(column.Type))
		b.Columns[len(b.Columns)-1].AppendRows(column, ready)
	}
	b.Columns = append(b.Columns, result)
	return o.out.Push(b)
}

// Advance lets no row fall behind the watermark.
func (o *joiner) Advance(watermark int64) (int64, error) { return watermark, o.drain(0) }

func (o *joiner) IsPrompt() bool         { return true }
func (o *joiner) Flush() error           { return nil }
func (o *joiner) Tables() []*state.Table { return nil }
