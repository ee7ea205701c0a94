package sink

import (
	"errors"
	"fmt"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

// blockSize is how many bytes of rows a writer hands over at a time.
const blockSize = 128 << 10

// block is whole rows in COPY's binary form.
type block struct {
	stream *stream
	data   []byte
}

var blocks = sync.Pool{New: func() any { return &block{} }}

// writer encodes rows on its worker, and leaves the sending to the transaction.
type writer struct {
	transaction *transaction
	types       []*types.Type
	block       *block // being filled, or nil
}

func (w *writer) Write(rows arrow.Record, deletes bool) error {
	to := &w.transaction.layout.inserts
	if deletes {
		to = &w.transaction.layout.deletes
	}
	b := vec.FromRecord(rows, w.types)
	var refused connector.Refused
	for row := range b.Len {
		if w.block == nil || w.block.stream != to || len(w.block.data) >= blockSize {
			if err := w.flush(); err != nil {
				return err
			}
			w.block = blocks.Get().(*block)
			w.block.stream, w.block.data = to, w.block.data[:0]
		}
		if data, err := to.appendRow(w.block.data, b, row); err != nil {
			refused = append(refused, connector.RefusedRow{Row: row, Reason: err.Error()})
		} else {
			w.block.data = data
		}
	}
	if refused != nil {
		return refused
	}
	return nil
}

func (w *writer) flush() error {
	full := w.block
	if w.block = nil; full == nil {
		return nil
	}
	return w.transaction.send(full)
}

func (w *writer) Close() error { return w.flush() }

var errNull = errors.New("NULL, which the table does not allow")

func (s *stream) appendRow(dst []byte, b *vec.Batch, row int) (_ []byte, err error) {
	dst = wire.AppendUint16(dst, uint16(len(s.columns)))
	for i := range s.columns {
		c := &s.columns[i]
		v := b.Columns[c.place]
		if dst, err = appendField(dst, c.encode, v, row); c.required && v.IsNull(row) {
			err = errNull
		}
		if err != nil {
			return nil, fmt.Errorf("column `%s` holds %w", c.Name, err)
		}
	}
	return dst, nil
}
