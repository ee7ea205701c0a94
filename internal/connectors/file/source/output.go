package source

import (
	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/gauge"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/format/prune"
)

// output is where one worker decodes.
type output struct {
	rows   *vec.Batch // the columns of the input's projection
	policy format.Policy
	limit  *prune.Limit
	// scratch is for the format to keep its buffers and decoders in, from one piece to the next.
	scratch any

	in        *input
	collector connector.Collector
	schema    *arrow.Schema
	all       *vec.Batch // rows and the constants
	zeros     []int32
}

func (o *output) begin(in *input, collector connector.Collector) {
	o.in, o.collector = in, collector
	o.all.Reset()
	o.rows.Len, o.rows.Columns = 0, o.rows.Columns[:0]
	for i, column := range o.all.Columns {
		if in.constants[i] == nil {
			o.rows.Columns = append(o.rows.Columns, column)
		}
	}
}

// reject settles a row that could not be read, as format.Policy.Handle does.
func (o *output) reject(failure format.Failure) error {
	failure.Partition = o.in.path()
	_, err := o.policy.Handle(failure, o.rows, o.collector)
	return err
}

// countUndeclared notes that so many records have each of the named fields.
func (o *output) countUndeclared(names []string, records int64) {
	if counter, ok := o.collector.(gauge.FieldCounter); ok {
		for _, name := range names {
			counter.CountUndeclared(name, records)
		}
	}
}

// flush hands on the rows and empties them.
func (o *output) flush() error {
	n := o.rows.Len
	if n == 0 {
		return nil
	}
	if len(o.zeros) < n {
		o.zeros = make([]int32, n)
	}
	for i, constant := range o.in.constants {
		if constant != nil {
			o.all.Columns[i].AppendRows(constant, o.zeros[:n])
		}
	}
	o.all.Len = n
	o.limit.Count(n)
	err := o.collector.Collect(o.all.Record(o.schema))
	o.all.Reset()
	o.rows.Len = 0
	return err
}

// keepRows drops the rows that are in none of the spans, given the number of the first. It returns how many there were.
func (o *output) keepRows(spans []span, first int64) int64 {
	count := int64(o.rows.Len)
	kept := &vec.Batch{}
	for _, column := range o.rows.Columns {
		kept.Columns = append(kept.Columns, vec.New(column.Type))
	}
	for _, s := range spans {
		if from, to := max(s.from-first, 0), min(s.to-first, count); from < to {
			kept.AppendRange(o.rows, int(from), int(to))
		}
	}
	o.rows.Reset()
	o.rows.AppendRange(kept, 0, kept.Len)
	return count
}
