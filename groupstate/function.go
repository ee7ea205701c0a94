package groupstate

import (
	"github.com/mbatch-engine/mbatch/dataframe"
	"github.com/mbatch-engine/mbatch/internal/data/gotype"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/frontend/session"
	"github.com/mbatch-engine/mbatch/internal/function/udf"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator/group"
	"github.com/mbatch-engine/mbatch/internal/state"
)

// TimeMode says what timeouts and timers go by. It is Spark's GroupStateTimeout and TimeMode.
type TimeMode uint8

// The time modes.
const (
	// NoTime allows no timeout or timer.
	NoTime TimeMode = iota
	// ProcessingTime goes by the clock, as it was when the batch started.
	ProcessingTime
	// EventTime goes by the watermark, which the input has to have. Only in this mode are late rows dropped.
	EventTime
)

// Options says how a Function runs. The zero value of each field is a default.
type Options struct {
	Time TimeMode
	// OutputEventTime names a TIMESTAMP column of the output that is its event time, so that windows and other
	// stateful steps can follow. It needs EventTime. To emit a row that was already late when the batch began is an error.
	OutputEventTime string
	// OutputSchema lists the columns of an Out that is arrow.Record, as in "user STRING, total BIGINT".
	OutputSchema string
}

// Function is code and state for each key K, which takes rows In and emits rows Out. It is immutable, holds no state
// itself, and carries its first error.
type Function[K, In, Out any] struct {
	name    string
	kind    group.Kind
	options Options
	initial *dataframe.GroupedData
	err     error
	// bind fits the function to the columns of its initial state, which may be nil, and says which of them it reads.
	bind func(initial *unresolved.GroupColumns) (starter[K, In, Out], []int, error)
}

// starter makes a shard's instance of a user's function, which works on the key that g is set to.
type starter[K, In, Out any] func(g *group.Group) func(key K, rows []In) ([]Out, error)

// WithInitialState returns f with a state for some keys to start from: a static DataFrame that is grouped by the same
// keys, with one row for each, whose columns are the fields of the state. It is read once, in the query's first batch,
// in which f is also called for the keys that have no rows. It is not for Process.
func (f Function[K, In, Out]) WithInitialState(initial dataframe.GroupedData) Function[K, In, Out] {
	f.initial = &initial
	return f
}

// Apply returns the rows that f emits for groups. They can be written in append or update mode, which are the same
// to f. If the groups are static, f is called once for each, and no timeout or timer is waited for.
func (f Function[K, In, Out]) Apply(groups dataframe.GroupedData) dataframe.DataFrame {
	frame, kind, keys := session.Grouped(groups).Parts()
	return dataframe.DataFrame(frame.Then(func(input unresolved.Relation) (unresolved.Relation, error) {
		planned, err := f.planned(f.name)
		if err != nil {
			return nil, err
		}
		if kind != unresolved.Plain {
			return nil, needsGroupBy()
		}
		return &unresolved.GroupState{Input: input, Keys: keys, Function: planned}, nil
	}))
}

func needsGroupBy() error {
	return fault.Script("INVALID_PARAMETER_VALUE", "a group-state function takes the groups of GroupBy, not of Rollup or Cube")
}

// Register gives f a name for SQL:
//
//	SELECT * FROM name(TABLE(clicks) PARTITION BY user)
//
// Several keys stand in parentheses. An ORDER BY after them sorts the rows of each call.
func (f Function[K, In, Out]) Register(s *dataframe.Session, name string) error {
	planned, err := f.planned(name)
	if err == nil {
		(*session.Session)(s).AddGroupFunction(planned)
	}
	return err
}

func (f Function[K, In, Out]) check() error {
	switch {
	case f.err != nil:
		return f.err
	case f.bind == nil:
		return fault.Script("INVALID_PARAMETER_VALUE", "the Function was not made by Map, FlatMap, UpdateByKey or Process")
	case f.options.Time > EventTime:
		return fault.Script("INVALID_PARAMETER_VALUE", "Options.Time is not NoTime, ProcessingTime or EventTime")
	case f.options.OutputEventTime != "" && f.options.Time != EventTime:
		return fault.Script("INVALID_PARAMETER_VALUE", "Options.OutputEventTime needs Options.Time to be EventTime")
	case f.initial != nil && f.kind == group.Primitives:
		return fault.Script("INVALID_PARAMETER_VALUE", "a function of Process takes no initial state").
			WithHint("Send the state as rows of a stream, in a union with the others.")
	default:
		return nil
	}
}

func (f Function[K, In, Out]) planned(name string) (_ *unresolved.GroupFunction, err error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	planned := &unresolved.GroupFunction{
		Name: name, EventTime: f.options.Time == EventTime, EveryKey: f.kind == group.EveryKey,
		OutputTime: f.options.OutputEventTime, Bind: f.bindColumns,
	}
	if f.initial != nil {
		frame, kind, keys := session.Grouped(*f.initial).Parts()
		if kind != unresolved.Plain {
			return nil, needsGroupBy()
		}
		planned.Initial, err = frame.Node()
		planned.InitialKeys = keys
	}
	return planned, err
}

func (f Function[K, In, Out]) bindColumns(
	keys []types.Field, rows unresolved.GroupColumns, initial *unresolved.GroupColumns,
) (none unresolved.GroupBinding, _ error) {
	keyReader, err := gotype.NewRowReader[K](keys)
	if err != nil {
		return none, err
	}
	in, err := newInput[In](rows)
	if err != nil {
		return none, err
	}
	out, err := newOutput[Out](f.options.OutputSchema)
	if err != nil {
		return none, err
	}
	start, initialColumns, err := f.bind(initial)
	program := group.Program{Kind: f.kind, Timed: f.options.Time != NoTime}
	if f.options.Time == ProcessingTime {
		program.TimedBy = state.ProcessingTime
	}
	program.Start = func(g *group.Group) func() error {
		function, keyColumns, key := start(g), gotype.Pick(g.Keys, keyReader.Columns), new(K)
		var rows []In
		call := func() (err error) {
			if err := keyReader.Read(keyColumns, g.KeyRow, key); err != nil {
				return err
			}
			if rows, err = in.read(rows[:0], g.Rows, g.From, g.To); err != nil {
				return err
			}
			emitted, err := function(*key, rows)
			if err != nil {
				return err
			}
			return out.append(g.Out, emitted)
		}
		return func() error { return udf.Guard(call) }
	}
	return unresolved.GroupBinding{Rows: in.columns, Initial: initialColumns, Output: out.fields, Program: program}, err
}
