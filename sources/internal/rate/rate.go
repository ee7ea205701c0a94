// Package rate is the source of numbered rows at a steady pace.
package rate

import (
	"context"
	"fmt"
	"maps"
	"math"
	"math/bits"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/options"
	"github.com/mbatch-engine/mbatch/internal/types"
	"github.com/mbatch-engine/mbatch/internal/vec"
	"github.com/mbatch-engine/mbatch/offsets"
)

const (
	partition = "rate:0"
	// The notes say that row firstRow is due at firstTime, in microseconds, and at what pace the others follow.
	firstRow  = offsets.NotePrefix + "row"
	firstTime = offsets.NotePrefix + "time"
	pace      = offsets.NotePrefix + "rowsPerSecond"

	fastest = 1_000_000_000
)

var fields = []types.Field{{Name: "timestamp", Type: types.Timestamp}, {Name: "value", Type: types.BigInt}}

type source struct {
	perSecond, total int64
	err              error
}

// New returns the source that set describes.
func New(set *options.Set) connector.Source {
	s := source{perSecond: set.Int("rowsPerSecond", 1, 1), total: set.Int("numRows", math.MaxInt64, 0)}
	set.Int("numPartitions", 1, 1) // Spark's; here all workers share the one partition
	if s.perSecond > fastest {
		set.Fail("rowsPerSecond", "the most is %d", fastest)
	}
	s.err = set.Err()
	return s
}

func (s source) Describe() (connector.SourceInfo, error) {
	return connector.SourceInfo{
		Description: fmt.Sprintf("rate[%d rows/s]", s.perSecond), Kind: "rate", Schema: types.ArrowSchema(fields), Paced: true,
	}, s.err
}

func (s source) Open(_ context.Context, spec connector.ReadSpec) (connector.Reader, error) {
	r := &reader{source: s, drainAt: -1}
	var wanted []types.Field
	for _, column := range spec.Columns {
		place := types.IndexOf(fields, spec.Schema.Field(column).Name)
		r.isTime, wanted = append(r.isTime, place == 0), append(wanted, fields[place])
	}
	r.schema = types.ArrowSchema(wanted)
	for range spec.Workers {
		r.batches = append(r.batches, vec.NewBatch(types.Of(wanted)))
	}
	return r, s.err
}

type reader struct {
	source
	isTime  []bool // by column
	schema  *arrow.Schema
	batches []*vec.Batch // by worker
	drainAt int64
}

// schedule is the notes of a position.
type schedule offsets.Position

func scale(n, times, over int64) int64 {
	high, low := bits.Mul64(uint64(max(n, 0)), uint64(times))
	result, _ := bits.Div64(high%uint64(over), low, uint64(over))
	return int64(result)
}

func (s schedule) timeOf(row int64) int64 { return s[firstTime] + scale(row-s[firstRow], 1e6, s[pace]) }
func (s schedule) rowsBy(now time.Time) int64 {
	return s[firstRow] + scale(now.UnixMicro()-s[firstTime], s[pace], 1e6)
}

func (r *reader) Start(context.Context) (offsets.Position, error) {
	return offsets.Position{partition: 0, firstRow: 0, firstTime: time.Now().UnixMicro(), pace: r.perSecond}, nil
}

func (r *reader) Plan(ctx context.Context, request connector.PlanRequest) (offsets.Step, error) {
	next, s := request.From[partition], schedule(maps.Clone(request.From))
	if s[pace] != r.perSecond { // the option has changed, and holds from the next row on
		s[firstRow], s[firstTime], s[pace] = next, s.timeOf(next), r.perSecond
	}
	wait := request.Wait
	if next < r.total {
		wait = min(wait, time.Until(time.UnixMicro(s.timeOf(next+1)+1)))
	}
	select {
	case <-time.After(wait):
	case <-ctx.Done():
		return offsets.Step{}, context.Cause(ctx)
	}
	due := min(s.rowsBy(time.Now()), r.total)
	if request.Drain {
		if r.drainAt < 0 && r.total < math.MaxInt64 {
			r.drainAt = r.total // a finite stream is all there at once
		} else if r.drainAt < 0 {
			r.drainAt = due
		}
		due = r.drainAt
	}
	to := max(due, next)
	if request.Budget > 0 {
		to = min(to, next+request.Budget)
	}
	step := offsets.Step{Ranges: []offsets.Range{{Partition: partition, From: next, To: to, Lag: max(due-to, 0)}}}
	for _, note := range []string{firstRow, firstTime, pace} {
		step.Ranges = append(step.Ranges, offsets.Range{Partition: note, From: s[note], To: s[note]})
	}
	return step, nil
}

func (r *reader) Read(_ context.Context, ranges []offsets.Range, yield func(connector.Split) error) error {
	s := schedule{}
	offsets.Position(s).Apply(offsets.Step{Ranges: ranges})
	for from, to := ranges[0].From, ranges[0].To; from < to; from += vec.ChunkRows {
		if err := yield(split{r, s, from, min(from+vec.ChunkRows, to)}); err != nil {
			return err
		}
	}
	return nil
}

func (*reader) Committed(context.Context, []offsets.Range) {}
func (*reader) Close() error                               { return nil }

type split struct {
	*reader
	schedule schedule
	from, to int64
}

func (split) Partition() string { return partition }

func (s split) Decode(_ context.Context, worker int, out connector.Collector) error {
	b := s.batches[worker]
	b.Reset()
	b.Len = int(s.to - s.from)
	row, at, perSecond := s.schedule[firstRow], s.schedule[firstTime], s.schedule[pace]
	for place, column := range b.Columns {
		values := vec.Extend[int64](column, b.Len)
		for i := range values {
			if values[i] = s.from + int64(i); s.isTime[place] {
				values[i] = at + scale(values[i]-row, 1e6, perSecond)
			}
		}
	}
	return out.Collect(b.Record(s.schema))
}
