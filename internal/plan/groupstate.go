package plan

import (
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/frontend/sql"
)

// GroupState calls a function for each key, with the key's rows of the epoch. Its output is what that emits.
type GroupState struct {
	Input    Node
	Function *sql.GroupFunction
	Program  any
	Keys     []Named
	Rows     []Named   // what the function reads, and then what Order needs
	Order    []SortKey // of each key's rows, by columns of Rows
	Time     []Named   // the event time by which rows are late, if there is one
	// Initial is a static plan of its own, or nil. Its columns are the keys, and then what the function reads.
	Initial Node
	Output  []Column
}

func (n *GroupState) Columns() []Column { return n.Output }
func (n *GroupState) Inputs() []Node    { return []Node{n.Input} }

// groupState applies a function to the rows of each key, in the given order or else as they came.
func (a Analyzer) groupState(r *Relation, keys []sql.Expr, order []sql.SortItem, f *sql.GroupFunction) (*Relation, error) {
	keyItems, rows, err := a.groupColumns(r, keys)
	if err != nil {
		return nil, err
	}
	var initialKeys []Named
	var initial *sql.GroupColumns
	var first *Relation
	if f.Initial != nil {
		if first, err = a.Analyze(f.Initial); err != nil {
			return nil, err
		}
		if initialKeys, initial, err = a.initialColumns(f, first, keyItems); err != nil {
			return nil, err
		}
	}
	binding, err := f.Bind(Fields(columnsOf(keyItems)), *rows, initial)
	if err != nil {
		return nil, err
	}
	n := &GroupState{Input: r.wide, Function: f, Program: binding.Program, Keys: keyItems, Rows: r.itemsAt(binding.Rows)}
	if f.Initial != nil {
		n.Initial = project(first.wide, append(initialKeys, first.itemsAt(binding.Initial)...))
	}
	sorted, err := a.binder("ORDER BY", r.columns).ordering(order, r.columns)
	if err != nil {
		return nil, err
	}
	for i, value := range sorted.values {
		n.Rows = append(n.Rows, named(nameOf(value), value))
		sorted.keys[i].Column = n.Rows[len(n.Rows)-1].ID
	}
	n.Order = sorted.keys
	n.Output = mapped(binding.Output, func(field types.Field) Column { return newColumn(field.Name, field.Type) })
	if err := n.setEventTimes(eventTime(r.Node.Columns())); err != nil {
		return nil, err
	}
	return relationOf(n), nil
}

func (r *Relation) itemsAt(places []int) []Named {
	return mapped(places, func(i int) Named { return named(r.columns[i].name, r.columns[i].ref()) })
}

func (a Analyzer) groupColumns(r *Relation, keys []sql.Expr) ([]Named, *sql.GroupColumns, error) {
	items, err := tryMapped(keys, func(key sql.Expr) (Named, error) {
		e, err := a.binder("the keys of a group-state function", r.columns, r.hidden).bind(key)
		if err != nil {
			return Named{}, err
		}
		if alias, ok := key.(*sql.Alias); ok {
			return named(alias.Names[0], e), nil
		}
		return named(sql.ColumnName(key, r.columns.hasTable), e), nil
	})
	if err != nil {
		return nil, nil, err
	}
	isKey := mapped(r.columns, func(column scoped) bool {
		return slices.ContainsFunc(items, func(key Named) bool { return key.Expr.Equal(column.ref()) })
	})
	return items, &sql.GroupColumns{Fields: Fields(r.Node.Columns()), IsKey: isKey}, checkComparable(scopeOf(columnsOf(items)))
}

// initialColumns gives the initial state's keys the types of the stream's, so that equal keys have equal bytes.
func (a Analyzer) initialColumns(f *sql.GroupFunction, first *Relation, keys []Named) ([]Named, *sql.GroupColumns, error) {
	if IsStreaming(first.Node) {
		return nil, nil, unsupported(fault.Pos{}, "an initial state that is a stream").WithHint("Use a static DataFrame.")
	}
	items, columns, err := a.groupColumns(first, f.InitialKeys)
	if err != nil {
		return nil, nil, err
	}
	if len(items) != len(keys) {
		return nil, nil, fault.Script("", "the initial state of %s has %d keys, but its rows have %d", f.Name, len(items), len(keys))
	}
	for i, key := range keys {
		value, err := a.Env.Assign(items[i].Expr, key.Type, key.Name)
		if err != nil {
			return nil, nil, err
		}
		items[i] = named(key.Name, value)
	}
	return items, columns, nil
}

func (n *GroupState) setEventTimes(input *Column) error {
	f := n.Function
	if f.EventTime && input == nil && IsStreaming(n) {
		return fault.Script("", "%s goes by event time, but its input has none", f.Name).
			WithHint("Call WithWatermark, or give the table a WATERMARK, and keep that column.")
	}
	if f.EventTime && input != nil {
		n.Time = withEventTime([]Named{named(input.Name, input.Ref())}, n.Input)
	}
	if f.OutputTime == "" {
		return nil
	}
	at := types.IndexOf(Fields(n.Output), f.OutputTime)
	switch {
	case at < 0:
		return unresolved([]string{f.OutputTime}, scopeOf(n.Output))
	case n.Output[at].Type.Kind != types.KindTimestamp:
		return fault.Script("EVENT_TIME_IS_NOT_ON_TIMESTAMP_TYPE", "the event time %s is %s, not TIMESTAMP",
			quoted(f.OutputTime), n.Output[at].Type.SQL())
	case n.Time != nil:
		n.Output[at].EventTime, n.Output[at].Delay = true, input.Delay
	}
	return nil
}

// groupCall analyses f(TABLE(t) PARTITION BY keys [ORDER BY ...]).
func (a Analyzer) groupCall(f *sql.GroupFunction, function *sql.TableFunction, alias *sql.Aliased) (*Relation, error) {
	var table *sql.TableArgument
	if len(function.Call.Args) == 1 {
		table, _ = function.Call.Args[0].(*sql.TableArgument)
	}
	if table == nil || table.PartitionBy == nil || function.Ordinality {
		return nil, mistake(function.Pos, "", "%s takes a table and its keys", f.Name).
			WithHint("Write FROM %s(TABLE(name) PARTITION BY key).", f.Name)
	}
	r, err := a.Analyze(table.Input)
	if err == nil {
		r, err = a.groupState(r, table.PartitionBy, table.OrderBy, f)
	}
	if err == nil && alias.Columns != nil {
		r, err = r.Renamed(alias.Columns)
	}
	if err != nil {
		return nil, fault.Locate(err, function.Pos)
	}
	return r.As(alias.Name), nil
}

func (n *GroupState) check(mode connector.OutputMode) error {
	switch {
	case mode != connector.Append && aggregatesStream(n.Input):
		return afterAggregation(mode)
	case mode == connector.Changelog && n.Function.EveryKey:
		return wrongMode(mode, n.Function.Name+", which emits every key in every batch").WithHint("Use the output mode 'complete'.")
	default:
		return nil
	}
}

// emitsEveryKey reports whether n is like an aggregation in complete mode.
func emitsEveryKey(n Node) bool {
	group, ok := n.(*GroupState)
	return ok && group.Function.EveryKey
}

func (n *GroupState) describe() string {
	return "GroupState " + n.Function.Name + "(" + joined(n.Rows, describeItem) + ")" +
		when(len(n.Keys) > 0, " by "+joined(n.Keys, describeItem)) + when(n.Initial != nil, ", with an initial state")
}

func (n *GroupState) stateNotes() []string {
	if !IsStreaming(n) {
		return nil
	}
	return []string{
		strings.TrimSuffix("state: what the function keeps for each ("+joined(columnsOf(n.Keys), columnName)+")", " for each ()"),
		"evicted: only when the function removes it, or its TTL ends",
	}
}
