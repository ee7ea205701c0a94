package sinks

import (
	"context"
	"slices"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors/relay"
	"github.com/mbatch-engine/mbatch/internal/data/gotype"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format"
)

// Memory keeps a query's rows as Go values, for a test to look at. Each field of the struct T takes the column of
// its name. Any other T takes the only column.
//
// Make one with new(sinks.Memory[Total]). It shows a batch only once that has run to its end, and has no transaction,
// so a batch whose commit was cut short comes again. It is safe for concurrent use.
type Memory[T any] struct {
	mutex sync.Mutex
	rows  []memoryRow[T]
}

type memoryRow[T any] struct {
	value   T
	key     string // all its columns, in changelog mode
	deletes bool
}

// Rows returns what the sink holds, oldest first. In append and update mode that is every row that it was given,
// in complete mode the last batch, and in changelog mode the inserts that were not deleted.
func (m *Memory[T]) Rows() []T {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	var values []T
	for _, row := range m.rows {
		values = append(values, row.value)
	}
	return values
}

// Clear forgets the rows so far.
func (m *Memory[T]) Clear() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.rows = nil
}

// Describe implements connector.Sink.
func (m *Memory[T]) Describe(schema *arrow.Schema, mode connector.OutputMode) (connector.SinkInfo, error) {
	if _, err := readerOf[T](schema); err != nil {
		return connector.SinkInfo{}, err
	}
	return relay.Sink{Description: "memory"}.Describe(schema, mode)
}

// Open implements connector.Sink.
func (m *Memory[T]) Open(_ context.Context, spec connector.WriteSpec) (connector.Output, error) {
	reader, err := readerOf[T](spec.Schema)
	return memoryOutput[T]{m, reader, spec}, err
}

func readerOf[T any](schema *arrow.Schema) (*gotype.RowReader[T], error) {
	fields, err := types.FromArrow(schema.Fields())
	if err != nil {
		return nil, err
	}
	return gotype.NewRowReader[T](fields)
}

func (m *Memory[T]) apply(mode connector.OutputMode, rows []memoryRow[T]) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if mode == connector.Complete {
		m.rows = nil
	}
	deleted := map[string]int{}
	for _, row := range rows {
		if row.deletes {
			deleted[row.key]++
		} else {
			m.rows = append(m.rows, row)
		}
	}
	if len(deleted) > 0 {
		m.rows = slices.DeleteFunc(m.rows, func(row memoryRow[T]) bool {
			deleted[row.key]--
			return deleted[row.key] >= 0
		})
	}
}

type memoryOutput[T any] struct {
	sink   *Memory[T]
	reader *gotype.RowReader[T]
	spec   connector.WriteSpec
}

func (memoryOutput[T]) Close() error { return nil }

func (o memoryOutput[T]) Begin(ctx context.Context, epoch connector.Epoch) (connector.Transaction, error) {
	t := &memoryTransaction[T]{output: o}
	relayed, err := relay.Sink{Begin: func(relay.Epoch) format.FileEncoder { return relay.Func(t.add) }}.Open(ctx, o.spec)
	if err == nil {
		t.Transaction, err = relayed.Begin(ctx, epoch)
	}
	return t, err
}

// memoryTransaction holds an epoch's rows back until Prepare.
type memoryTransaction[T any] struct {
	connector.Transaction
	output memoryOutput[T]
	rows   []memoryRow[T]
}

func (t *memoryTransaction[T]) add(b *vec.Batch) error {
	values, err := t.output.reader.AppendAll(nil, b)
	for row, value := range values {
		var key []byte
		if t.output.spec.Mode == connector.Changelog {
			for _, column := range b.Columns {
				key = column.EncodeKey(key, row)
			}
		}
		t.rows = append(t.rows, memoryRow[T]{value, string(key), b.Deletes})
	}
	return err
}

func (t *memoryTransaction[T]) Prepare(context.Context) ([]byte, error) {
	t.output.sink.apply(t.output.spec.Mode, t.rows)
	return nil, nil
}
