package sinks

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/gotype"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

// ForeachBatch returns a sink that calls f once for each batch, also for one with no rows, and one call at a time.
// Each partition's rows come in their source order. They end only when the whole batch has run and the one before
// is committed, and the batch is committed only if f returns nil. After a crash it may come again.
//
// Each field of the struct T takes the column of its name, and any other T the only column. With arrow.Record for T,
// f gets the rows a few thousand at a time, in records that are valid until it asks for the next.
// An error that wraps connector.ErrUnavailable has the batch tried again, and any other stops the query.
func ForeachBatch[T any](f func(context.Context, *Batch[T]) error) connector.Sink {
	return &foreach[T]{connector.SinkInfo{Description: "foreachBatch", Ordered: true}, f}
}

// ForeachPartition is ForeachBatch with one call for each worker that has rows in a batch. The calls run at once,
// and each ends with its own rows, which may be before the batch fails or the one before it is committed.
// Rows of one source partition or key reach the calls in order.
func ForeachPartition[T any](f func(context.Context, *Batch[T]) error) connector.Sink {
	return &foreach[T]{connector.SinkInfo{Description: "foreachPartition", Sequenced: true}, f}
}

type foreach[T any] struct {
	info connector.SinkInfo
	f    func(context.Context, *Batch[T]) error
}

func (s *foreach[T]) Describe(schema *arrow.Schema, _ connector.OutputMode) (connector.SinkInfo, error) {
	_, err := s.reader(schema)
	return s.info, err
}

// reader returns nil if f takes records.
func (s *foreach[T]) reader(schema *arrow.Schema) (*gotype.RowReader[T], error) {
	if _, takesRecords := any((*T)(nil)).(*arrow.Record); takesRecords {
		return nil, nil
	}
	return readerOf[T](schema)
}

func (s *foreach[T]) Open(_ context.Context, spec connector.WriteSpec) (connector.Output, error) {
	fields, err := types.FromArrow(spec.Schema.Fields())
	if err != nil {
		return nil, err
	}
	reader, err := s.reader(spec.Schema)
	return &foreachOutput[T]{s, reader, types.Of(fields), make(chan struct{}, 1)}, err
}

type foreachOutput[T any] struct {
	*foreach[T]
	rows  *gotype.RowReader[T]
	types []*types.Type
	turn  chan struct{} // is full during a call of ForeachBatch
}

func (*foreachOutput[T]) Close() error { return nil }

func (o *foreachOutput[T]) Begin(ctx context.Context, epoch connector.Epoch) (connector.Transaction, error) {
	t := &foreachTransaction[T]{output: o, epoch: epoch}
	t.ctx, t.cancel = context.WithCancelCause(ctx)
	return t, nil
}

type foreachTransaction[T any] struct {
	output *foreachOutput[T]
	epoch  connector.Epoch
	ctx    context.Context
	cancel context.CancelCauseFunc

	mutex sync.Mutex
	calls []*foreachCall[T]
}

func (t *foreachTransaction[T]) NewWriter() (connector.Writer, error) {
	if t.output.info.Ordered {
		select {
		case t.output.turn <- struct{}{}:
		case <-t.ctx.Done():
			return nil, context.Cause(t.ctx)
		}
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	c := &foreachCall[T]{foreachTransaction: t, chunks: make(chan chunk), taken: make(chan connector.Refused, 1), done: make(chan struct{})}
	go c.run(&Batch[T]{ID: t.epoch.ID, Partition: len(t.calls), call: c})
	t.calls = append(t.calls, c)
	return c, nil
}

func (t *foreachTransaction[T]) Prepare(ctx context.Context) ([]byte, error) {
	defer context.AfterFunc(ctx, func() { t.cancel(context.Cause(ctx)) })()
	if t.output.info.Ordered && len(t.calls) > 0 {
		if err := t.calls[0].finish(); err != nil {
			return nil, err
		}
	}
	t.Abort() // no call is left to cut short
	return nil, nil
}

var errAbandoned = errors.New("the batch is abandoned")

func (t *foreachTransaction[T]) Abort() {
	t.cancel(errAbandoned)
	for _, c := range t.calls {
		if <-c.done; t.output.info.Ordered {
			<-t.output.turn
		}
	}
	t.calls = nil
}

// foreachCall is one call of the function, on a goroutine of its own, and the writer that feeds it.
type foreachCall[T any] struct {
	*foreachTransaction[T]
	chunks chan chunk
	taken  chan connector.Refused // answers each chunk, once the function has let go of it
	done   chan struct{}
	err    error // once done is closed
}

type chunk struct {
	rows    arrow.Record
	deletes bool
}

func (c *foreachCall[T]) run(b *Batch[T]) {
	name := c.output.info.Description
	defer close(c.done)
	defer fault.Recover(&c.err, "calling the function of "+name)
	c.err = fmt.Errorf("the function of %s ended its goroutine", name)
	if c.err = c.output.f(c.ctx, b); c.err != nil {
		c.err = fmt.Errorf("%s failed in batch %d: %w", name, b.ID, c.err)
	}
}

// Write drops the rows of a function that has returned nil without them.
func (c *foreachCall[T]) Write(rows arrow.Record, deletes bool) error {
	select {
	case c.chunks <- chunk{rows, deletes}:
		if refused := <-c.taken; refused != nil {
			return refused
		}
		return nil
	case <-c.done:
		return c.err
	}
}

func (c *foreachCall[T]) Close() error {
	if c.output.info.Ordered {
		return nil // Prepare ends the rows
	}
	return c.finish()
}

func (c *foreachCall[T]) finish() error {
	close(c.chunks)
	<-c.done
	return c.err
}
