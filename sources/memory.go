package sources

import (
	"context"
	"sync"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/gotype"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/offsets"
)

// Memory is a stream that a test adds rows to. It is Spark's MemoryStream. Its columns are the fields of the struct T,
// or one named value for any other T.
//
// Make one with new(sources.Memory[Order]). It keeps every row, so a query can be stopped and started again on it.
// It is safe for concurrent use.
type Memory[T any] struct{ log memoryLog }

// Add appends copies of rows. They all go into the same batch. After an error none is added.
func (m *Memory[T]) Add(rows ...T) error {
	writer, err := gotype.NewRowWriter[T]()
	if err != nil {
		return err
	}
	var chunks []*vec.Batch
	for ; len(rows) > 0; rows = rows[chunks[len(chunks)-1].Len:] {
		chunk := writer.NewBatch()
		if err := writer.Append(chunk, rows[:min(len(rows), vec.ChunkRows)]); err != nil {
			return err
		}
		chunks = append(chunks, chunk)
	}
	m.log.add(chunks)
	return nil
}

// Describe implements connector.Source.
func (m *Memory[T]) Describe() (connector.SourceInfo, error) {
	writer, err := gotype.NewRowWriter[T]()
	if err != nil {
		return connector.SourceInfo{}, err
	}
	return connector.SourceInfo{Description: "memory", Kind: "memory", Schema: types.ArrowSchema(writer.Fields)}, nil
}

// Open implements connector.Source.
func (m *Memory[T]) Open(_ context.Context, spec connector.ReadSpec) (connector.Reader, error) {
	schema := arrow.NewSchema(gotype.Pick(spec.Schema.Fields(), spec.Columns), nil)
	return &memoryReader{log: &m.log, columns: spec.Columns, schema: schema, drainAt: -1}, nil
}

const memoryPartition = "0"

// memoryLog is rows in chunks that never change. An offset counts rows, and is always where a chunk starts.
type memoryLog struct {
	mutex  sync.Mutex
	chunks map[int64]*vec.Batch // by the offset of the first row
	end    int64
	grown  chan struct{} // closed by the next add
}

func (l *memoryLog) add(chunks []*vec.Batch) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.chunks == nil {
		l.chunks = map[int64]*vec.Batch{}
	}
	for _, chunk := range chunks {
		l.chunks[l.end] = chunk
		l.end += int64(chunk.Len)
	}
	if l.grown != nil {
		close(l.grown)
		l.grown = nil
	}
}

func (l *memoryLog) watch() (end int64, grown <-chan struct{}) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.grown == nil {
		l.grown = make(chan struct{})
	}
	return l.end, l.grown
}

func (l *memoryLog) chunkAt(offset int64) *vec.Batch {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.chunks[offset]
}

type memoryReader struct {
	log     *memoryLog
	columns []int
	schema  *arrow.Schema
	drainAt int64
}

func (*memoryReader) Start(context.Context) (offsets.Position, error) {
	return offsets.Position{memoryPartition: 0}, nil
}

func (r *memoryReader) Plan(ctx context.Context, request connector.PlanRequest) (offsets.Step, error) {
	from := request.From[memoryPartition]
	end, grown := r.log.watch()
	if end < from {
		return offsets.Step{}, otherMemory()
	}
	if end == from && request.Wait > 0 {
		select {
		case <-grown:
			end, _ = r.log.watch()
		case <-time.After(request.Wait):
		case <-ctx.Done():
			return offsets.Step{}, context.Cause(ctx)
		}
	}
	if request.Drain {
		if r.drainAt < 0 {
			r.drainAt = end
		}
		end = max(from, r.drainAt)
	}
	return offsets.Step{Ranges: []offsets.Range{{Partition: memoryPartition, From: from, To: end}}}, nil
}

func otherMemory() error {
	return fault.Script("STREAM_SOURCE_CHANGED", "the checkpoint was made with other rows than this sources.Memory holds").
		WithHint("Start the query again on the same Memory, or use a new checkpoint.")
}

func (r *memoryReader) Read(_ context.Context, ranges []offsets.Range, yield func(connector.Split) error) error {
	for at, end := ranges[0].From, ranges[0].To; at < end; {
		chunk := r.log.chunkAt(at)
		if chunk == nil || at+int64(chunk.Len) > end {
			return otherMemory()
		}
		if err := yield(memorySplit{r, chunk}); err != nil {
			return err
		}
		at += int64(chunk.Len)
	}
	return nil
}

func (*memoryReader) Committed(context.Context, []offsets.Range) {}
func (*memoryReader) Close() error                               { return nil }

type memorySplit struct {
	reader *memoryReader
	rows   *vec.Batch
}

func (memorySplit) Partition() string { return memoryPartition }

func (s memorySplit) Decode(_ context.Context, _ int, out connector.Collector) error {
	read := vec.Batch{Columns: gotype.Pick(s.rows.Columns, s.reader.columns), Len: s.rows.Len}
	return out.Collect(read.Record(s.reader.schema))
}
