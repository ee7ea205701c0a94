package physical

import (
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/agg"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/state/deploy"
)

// field describes a value by its term in each branch of the plan's unions.
func (p *planner) field(term func(*logical.Lineage) logical.Term) (f deploy.Field) {
	for _, lineage := range slices.Backward(p.lineages) {
		t := term(lineage)
		if !slices.Contains(f.Plain, t.Text) {
			f.Plain = append(f.Plain, t.Text)
		}
		if f.SQL, f.Secret = t.SQL, f.Secret || t.Secret; t.Zone != "" {
			f.Zone = t.Zone
		}
	}
	return f
}

// FieldOf returns a term as a deploy compares it.
func FieldOf(t logical.Term) deploy.Field {
	return deploy.Field{Plain: []string{t.Text}, SQL: t.SQL, Secret: t.Secret, Zone: t.Zone}
}

// column describes a column of n, under the name that the query goes on to give it.
func (p *planner) column(n logical.Node, column logical.Column) deploy.Field {
	f := p.field(func(l *logical.Lineage) logical.Term { return l.Column(n, column.ID) })
	f.Name, f.Type = aliasOf(p.root, column), column.Type.SQL()
	return f
}

func (p *planner) columns(n logical.Node, columns []logical.Column) []deploy.Field {
	fields := make([]deploy.Field, len(columns))
	for i, column := range columns {
		fields[i] = p.column(n, column)
	}
	return fields
}

// aliasOf returns the name under which the lowest projection in n passes a column on, or else the column's own.
func aliasOf(n logical.Node, column logical.Column) string {
	for _, input := range n.Inputs() {
		if alias := aliasOf(input, column); alias != column.Name {
			return alias
		}
	}
	if project, ok := n.(*logical.Project); ok {
		for _, item := range project.Items {
			if item.Expr.Op == expr.OpColumn && item.Expr.Column == column.ID {
				return item.Name
			}
		}
	}
	return column.Name
}

// side describes an input of which some columns are stored, in an order.
func (p *planner) side(input logical.Node, stored []logical.Column, order []logical.SortKey) deploy.Side {
	side := deploy.Side{Rows: p.columns(input, stored), Sources: p.streamNames(input)}
	for i := range side.Rows {
		side.Rows[i].Name, side.Rows[i].Retracted = stored[i].Name, p.retracts(input)
	}
	for _, key := range order {
		side.Order = append(side.Order, p.field(func(l *logical.Lineage) logical.Term { return l.SortKey(input, key) }))
	}
	return side
}

func describeCall(f deploy.Field, call *agg.Call, accumulator func(*agg.Call) agg.Accumulator) deploy.Call {
	described := deploy.Call{Field: f, Function: call.Name, Distinct: call.Distinct, Aggregate: call, Accumulator: accumulator}
	for _, given := range call.Given {
		arg := deploy.Arg{Type: given.Type.SQL()}
		if given.Op == expr.OpLiteral && given.Secret == "" {
			arg.Constant = vec.Of(given.Type, given.Value).Encode(nil, 0)
		}
		described.Args = append(described.Args, arg)
	}
	return described
}

// conditions describes those of the steps from n down for which chosen holds, each once.
func (p *planner) conditions(n logical.Node, chosen func(logical.Node) bool) (fields []deploy.Field) {
	terms, seen := map[*logical.Lineage][]logical.Term{}, map[string]bool{}
	for _, l := range p.lineages {
		terms[l] = l.AllConditions(n, chosen)
	}
	for i := range terms[p.lineages[0]] {
		f := p.field(func(l *logical.Lineage) logical.Term { return terms[l][i] })
		if key := strings.Join(f.Plain, "\x00"); !seen[key] {
			seen[key], fields = true, append(fields, f)
		}
	}
	return fields
}

// describeState completes the description of the state of a stage that n runs as. It returns the planner of its inputs.
func (p *planner) describeState(s *Stage, n logical.Node) *planner {
	described := s.State
	described.Name, described.Kind, described.Retracts = s.Name, s.Kind, p.retracts(n)
	described.Readers, described.View = slices.Clone(p.write.Readers), p.write.Definition
	for _, consumer := range p.consumers {
		if described.Retracts && !slices.Contains(consumer.Upstream, s.Name) {
			consumer.Upstream = append(consumer.Upstream, s.Name)
		}
	}
	for _, input := range n.Inputs() {
		described.Filters = append(described.Filters, p.conditions(input, logical.Is[*logical.Filter])...)
		described.Guards = append(described.Guards, p.conditions(input, p.retracts)...)
	}
	below := *p
	below.consumers = append(slices.Clip(p.consumers), described)
	return &below
}

// describeInsert describes a write by its analysed plan.
func (p *planner) describeInsert(analysed logical.Node) *deploy.Insert {
	definition := logical.Definition(analysed, func(t *logical.Table) string { return t.Info.Kind })
	return &deploy.Insert{
		Key: p.write.Name, Name: p.write.Name, Sink: p.write.Sink.Description,
		Definition: deploy.Field{Plain: []string{definition.Text}, Secret: definition.Secret},
		Sources:    p.streamNames(p.root), Filters: p.conditions(analysed, logical.Is[*logical.Filter]),
	}
}

func (p *planner) streamNames(n logical.Node) (names []string) {
	for _, s := range p.streamsOf(n) {
		names = append(names, s.Name)
	}
	return names
}
