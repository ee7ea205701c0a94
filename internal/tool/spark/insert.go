package spark

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/frontend/sql"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/plan/optimizer"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
	"github.com/mbatch-engine/mbatch/internal/runtime/task"
)

// insert is an INSERT of the job.
type insert struct {
	task.Write
	sink     *sink
	stateful bool
}

func (t *translator) insert(statement *unresolved.Insert, write task.Write) error {
	if _, err := task.Explain(t.session.Job(write)); err != nil { // which makes all of mbatch's own checks
		return err
	}
	query, err := t.analyse(statement.Query)
	if err != nil {
		return err
	}
	in := &insert{Write: write}
	s := t.newStep(func() string {
		t.checkStatement(statement, write)
		rows := t.frame(statement.Query, nil)
		in.stateful = t.checkPlan(optimizer.Optimize(write.Plan), write)
		if in.sink = t.sink(statement, write); in.sink == nil {
			return ""
		}
		t.checkSharing(in)
		rows = t.fit(rows, statement, logical.Fields(query.Node.Columns()), in)
		arguments := []string{pyString(in.sink.name), rows.String()}
		if in.stateful {
			arguments = append(arguments, "mode="+pyString(string(write.Mode)), "stateful=True")
		}
		return pyComment(statement.Pos, "INSERT INTO", statement.Table) + pyCall("job.insert", arguments...)
	})
	for _, needed := range s.ordered(nil) {
		for _, refusal := range needed.refusals {
			refusal.Pos = cmp.Or(refusal.Pos, statement.Pos)
		}
	}
	t.job.root.needs, t.job.inserts = append(t.job.root.needs, s), append(t.job.inserts, in)
	return nil
}

func (t *translator) checkStatement(statement *unresolved.Insert, write task.Write) {
	if statement.Overwrite {
		t.refuse(statement.Pos, "a job has no INSERT OVERWRITE").WithHint("Run it on mbatch.")
	} else if !logical.IsStreaming(write.Plan) {
		t.refuse(statement.Pos, "a job runs only streams, and this INSERT reads none").WithHint("Run it on mbatch, in a script of its own.")
	} else if hasPartitionValues(statement) {
		t.refuse(statement.Pos, "a job takes no values from a PARTITION clause").WithHint("Select them in the query.")
	}
}

func hasPartitionValues(statement *unresolved.Insert) bool {
	return slices.ContainsFunc(statement.Partition, func(item unresolved.PartitionValue) bool { return item.Value != nil })
}

// checkSharing refuses two queries of Spark that would each keep the marker of one sink.
func (t *translator) checkSharing(in *insert) {
	if slices.ContainsFunc(t.job.inserts, func(other *insert) bool { return other.sink == in.sink && (other.stateful || in.stateful) }) {
		t.refuse(in.Pos, "on Spark an INSERT that keeps state cannot share its sink with another").
			WithHint("Write to two tables, or join the queries with UNION ALL.")
	}
}

// fit gives the rows of a query, which have the columns given, the names and types of the sink's.
func (t *translator) fit(rows chain, statement *unresolved.Insert, given []types.Field, in *insert) chain {
	if hasPartitionValues(statement) { // it is refused, and its query has fewer columns than the sink
		return rows
	}
	wanted, names := logical.Fields(in.Plan.Columns()), statement.Columns
	if names == nil && statement.ByName {
		names = types.Names(given)
	} else if names == nil {
		names = types.Names(wanted)
	}
	if !slices.Equal(names, types.Names(given)) || !namesEveryColumn(statement.Query) {
		rows = rows.renamed(names)
	}
	items, changed := make([]string, len(wanted)), false
	for i, field := range wanted {
		at := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, field.Name) })
		value := t.name(field.Name)
		if at < 0 {
			value = "CAST(NULL AS " + t.typeName(field.Type) + ")"
		} else if !given[at].Type.Equal(field.Type) {
			value = "CAST(" + value + " AS " + t.typeName(field.Type) + ")"
		}
		if in.sink.refusesNull(field.Name) {
			value = "coalesce(" + value + ", raise_error(" + sqlString("[NOT_NULL_ASSERT_VIOLATION] the column "+field.Name+" is NULL") + "))"
		}
		items[i], changed = t.aliased(value, field.Name), changed || at != i || names[at] != field.Name || value != t.name(field.Name)
	}
	if changed {
		rows = append(rows, t.selectExpr(items))
	}
	return rows
}

// namesEveryColumn reports whether it is plain to see that Spark gives the columns of a query the names that mbatch does.
func namesEveryColumn(query unresolved.Relation) bool {
	s, ok := clausesOf(query).Body.(*sql.Select)
	return ok && !slices.ContainsFunc(s.Items, func(item unresolved.Expr) bool {
		switch item.(type) {
		case *unresolved.Alias, *unresolved.Name:
			return false
		default:
			return true
		}
	})
}

func (t *translator) aliased(value, name string) string {
	return value + when(value != t.name(name), " AS "+t.name(name))
}

func (t *translator) selectExpr(items []string) string {
	return pyCall(".selectExpr", mapped(items, t.pySQL)...)
}

// checkPlan refuses the steps that Spark cannot stream, and reports whether any keeps state.
func (t *translator) checkPlan(n logical.Node, write task.Write) (stateful bool) {
	if !logical.IsStreaming(n) {
		return false
	}
	switch n := n.(type) {
	case *logical.Scan, *logical.Filter, *logical.Project, *logical.Watermark, *logical.Window, *logical.Expand, *logical.Generate, *logical.Union, *logical.Sort:
	case *logical.Lookup, *logical.GroupState, *logical.Upsert: // refused where the script names them
	case *logical.Deduplicate, *logical.Limit:
		stateful = true
	case *logical.Aggregate:
		stateful = true
		t.checkAggregate(n, write)
	case *logical.Join:
		if stateful = n.OfStreams(); stateful && n.Temporal == nil && write.Mode != connector.Changelog {
			t.checkJoin(n, write)
		}
	case *logical.Over:
		t.refuse(write.Pos, "Spark has no function with OVER on a stream").WithHint("Group by a window of the event time.")
	default:
		t.refuse(write.Pos, "a step of this query has no counterpart in Spark")
	}
	for _, input := range n.Inputs() {
		stateful = t.checkPlan(input, write) || stateful
	}
	return stateful
}

func (t *translator) checkAggregate(n *logical.Aggregate, write task.Write) {
	for _, call := range n.Calls {
		if call.Call.Distinct {
			t.refuse(call.Call.Pos, "Spark has no DISTINCT aggregate on a stream").
				WithHint("Use approx_count_distinct, or size(collect_set(...)).")
		}
	}
	if n.ClockKey() >= 0 && write.Mode != connector.Complete {
		t.refuse(write.Pos, "Spark does not close a window by the clock").WithHint("Give the table a WATERMARK, and use its event time.")
	}
	if n.Session && len(n.Keys) == 1 {
		t.refuse(write.Pos, "Spark has no session window on a stream without another key")
	}
}

func (t *translator) checkJoin(n *logical.Join, write task.Write) {
	var pos fault.Pos
	if n.Condition != nil {
		pos = n.Condition.Pos
	}
	switch parts := n.Parts(write.Mode); {
	case write.Mode != connector.Append:
		t.refuse(pos, "Spark joins two streams only in the output mode 'append'")
	case !n.Kind.Pairs() && n.Kind != logical.SemiJoin:
		t.refuse(pos, "Spark has no %s join of two streams", n.Kind)
	case len(parts.Keys[0]) == 0:
		t.refuse(pos, "Spark joins two streams only on equal keys")
	case n.Kind != logical.InnerJoin && parts.Time == nil:
		t.refuse(pos, "Spark has no %s join of two streams without a time bound", n.Kind).
			WithHint("Give them watermarks, and bound their times in ON.")
	case n.Kind.Pairs() && n.Kind != logical.InnerJoin:
		t.note(pos, "Spark never pads an outer row whose time is NULL%s", when(n.Kind == logical.FullJoin, ", and its full join matches NULL keys"))
	}
}
