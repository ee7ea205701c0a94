package groupstate

import (
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/internal/data/gotype"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

// Tester runs a Function one batch at a time, in the calling goroutine, with a clock and a watermark that only the
// test moves. It uses the operator and the stored form of state that a query does. Its methods leave their errors
// for the next Run to return.
type Tester[K, In, Out any] struct {
	function       Function[K, In, Out]
	eventTime      string
	now, watermark time.Time
	err            error

	keys, rows *vec.Batch // of the next batch
	fields     []types.Field
	harness    *harness // nil until a batch needs it
	committed  checkpoint
}

// NewTester returns a tester with no state. Its clock stands at the start of 2000, and its watermark at that of 1970.
// For a function that goes by EventTime, eventTime names that column of In. For any other it may be "".
func NewTester[K, In, Out any](function Function[K, In, Out], eventTime string) *Tester[K, In, Out] {
	t := &Tester[K, In, Out]{function: function, eventTime: eventTime}
	t.now, t.watermark = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC), timeOf(0)
	if !isRecord[In]() {
		t.Add(*new(K)) // learns the columns
	}
	return t
}

// Add puts rows of a key into the next batch. If In is arrow.Record, the first record gives the columns.
func (t *Tester[K, In, Out]) Add(key K, rows ...In) {
	if t.err == nil {
		t.err = t.add(key, rows)
	}
}

func (t *Tester[K, In, Out]) add(key K, rows []In) error {
	keys, err := gotype.NewRowWriter[K]()
	if err != nil {
		return err
	}
	writer, err := t.rowWriter(rows)
	if err != nil || writer.append == nil {
		return err
	}
	if t.rows == nil {
		t.fields, t.keys, t.rows = writer.fields, keys.NewBatch(), vec.NewBatch(types.Of(writer.fields))
	}
	for err = writer.append(t.rows, rows); err == nil && t.keys.Len < t.rows.Len; {
		err = keys.Append(t.keys, []K{key})
	}
	return err
}

// rowWriter returns no writer while the columns of Arrow rows are unknown.
func (t *Tester[K, In, Out]) rowWriter(rows []In) (writer output[In], err error) {
	records, ok := any(rows).([]arrow.Record)
	fields := t.fields
	switch {
	case !ok:
		return newOutput[In]("")
	case t.rows == nil && len(records) == 0:
		return writer, nil
	case t.rows == nil:
		fields, err = types.FromArrow(records[0].Schema().Fields())
	}
	return any(recordOutput(fields)).(output[In]), err
}

// Now returns the processing time of the next batch.
func (t *Tester[K, In, Out]) Now() time.Time { return t.now }

// AdvanceClock moves the processing time forward.
func (t *Tester[K, In, Out]) AdvanceClock(d time.Duration) { t.now = t.now.Add(max(d, 0)) }

// SetWatermark sets the watermark of the next batch, unless it is already later. As in a query, that batch fires
// timeouts and timers by it, and only the one after drops rows as late by it.
func (t *Tester[K, In, Out]) SetWatermark(at time.Time) {
	if at.After(t.watermark) {
		t.watermark = at
	}
}

// Run runs a batch of the rows that were added, if any, and returns what the function emitted. After an error
// those rows are gone, and the state is what it was before the batch.
func (t *Tester[K, In, Out]) Run() (emitted []Out, err error) {
	defer func() {
		if t.err = nil; err != nil {
			emitted, t.harness = nil, nil
		}
		if t.rows != nil {
			t.keys.Reset()
			t.rows.Reset()
		}
	}()
	defer fault.Recover(&err, "testing "+t.function.name)
	if t.err != nil || t.rows == nil {
		return nil, t.err
	}
	if t.harness == nil {
		if t.harness, err = newHarness(t.function, t.fields, t.eventTime, &t.committed); err != nil {
			return nil, err
		}
	}
	out, err := t.harness.run(t.keys, t.rows, microsOf(t.now), microsOf(t.watermark))
	if err != nil || out.Len == 0 {
		return nil, err
	}
	return readAll[Out](t.harness.outputFields(), out)
}

func readAll[Out any](fields []types.Field, b *vec.Batch) ([]Out, error) {
	if isRecord[Out]() {
		return any([]arrow.Record{b.Record(types.ArrowSchema(fields))}).([]Out), nil
	}
	reader, err := gotype.NewRowReader[Out](fields)
	if err != nil {
		return nil, err
	}
	return reader.AppendAll(nil, b)
}

// Restart drops all that is in memory, so that the next batch starts from what the earlier ones checkpointed.
func (t *Tester[K, In, Out]) Restart() { t.harness = nil }

// RestartWith is Restart with another version of the function, whose state may be of another type.
func (t *Tester[K, In, Out]) RestartWith(function Function[K, In, Out]) {
	t.function, t.harness = function, nil
}
