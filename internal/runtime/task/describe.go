package task

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault/secret"
	"github.com/mbatch-engine/mbatch/internal/function/agg"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/state/deploy"
)

// field describes a value by its term in each branch of the plan's unions.
func (c *compiler) field(term func(*logical.Lineage) logical.Term) (f deploy.Field) {
	for _, lineage := range slices.Backward(c.lineages) {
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
func (c *compiler) column(n logical.Node, column logical.Column) deploy.Field {
	f := c.field(func(l *logical.Lineage) logical.Term { return l.Column(n, column.ID) })
	f.Name, f.Type = aliasOf(c.root, column), column.Type.SQL()
	return f
}

func (c *compiler) columns(n logical.Node, columns []logical.Column) []deploy.Field {
	fields := make([]deploy.Field, len(columns))
	for i, column := range columns {
		fields[i] = c.column(n, column)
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
func (c *compiler) side(input logical.Node, stored []logical.Column, order []logical.SortKey) deploy.Side {
	side := deploy.Side{Rows: c.columns(input, stored), Sources: c.streamsOf(input)}
	for i := range side.Rows {
		side.Rows[i].Name, side.Rows[i].Retracted = stored[i].Name, c.retracts(input)
	}
	for _, key := range order {
		side.Order = append(side.Order, c.field(func(l *logical.Lineage) logical.Term { return l.SortKey(input, key) }))
	}
	return side
}

// streamsOf returns the names of the streams that n reads.
func (g *Graph) streamsOf(n logical.Node) (names []string) {
	for _, table := range logical.Tables(n) {
		if !table.Info.Static {
			names = append(names, g.sourceFor(table).Name)
		}
	}
	return names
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

// conditions describes those of the steps from n down for which chosen holds.
func (c *compiler) conditions(n logical.Node, chosen func(logical.Node) bool) (fields []deploy.Field) {
	for i := range c.lineages[0].AllConditions(n, chosen) {
		f := c.field(func(l *logical.Lineage) logical.Term { return l.AllConditions(n, chosen)[i] })
		if !slices.ContainsFunc(fields, func(other deploy.Field) bool { return slices.Equal(other.Plain, f.Plain) }) {
			fields = append(fields, f)
		}
	}
	return fields
}

func isFilter(n logical.Node) bool {
	_, ok := n.(*logical.Filter)
	return ok
}

// describeState completes the description of the state of a stage that n runs as. It returns the compiler of its inputs.
func (c *compiler) describeState(s *stage, n logical.Node) *compiler {
	described := s.state
	described.Name, described.Kind, described.Retracts = s.owner, s.operatorName, c.retracts(n)
	described.Readers, described.View = slices.Clone(c.write.readers), c.write.view
	for _, consumer := range c.consumers {
		if described.Retracts && !slices.Contains(consumer.Upstream, s.owner) {
			consumer.Upstream = append(consumer.Upstream, s.owner)
		}
	}
	for _, input := range n.Inputs() {
		described.Filters = append(described.Filters, c.conditions(input, isFilter)...)
		described.Guards = append(described.Guards, c.conditions(input, c.retracts)...)
	}
	below := *c
	below.consumers = append(slices.Clip(c.consumers), described)
	return &below
}

// describeInsert describes a write by its analysed plan.
func (c *compiler) describeInsert(analysed logical.Node) *deploy.Insert {
	definition := logical.Definition(analysed, func(t *logical.Table) string { return t.Info.Kind })
	info := c.write.Sink.Info
	return &deploy.Insert{
		Key: c.write.Name, Name: c.write.Name, Sink: info.Description, Place: deploy.Text(PlaceOf(info.ID)),
		Definition: deploy.Field{Plain: []string{definition.Text}, Secret: definition.Secret},
		Sources:    c.streamsOf(c.root), Filters: c.conditions(analysed, isFilter),
	}
}

// Describe returns the graph as a deploy compares it, with each source under its key.
func (g *Graph) Describe() *deploy.Pipeline {
	rekey := func(names []string) []string {
		keys := make([]string, len(names))
		for i, name := range names {
			keys[i] = g.Sources[slices.IndexFunc(g.Sources, func(s *Source) bool { return s.Name == name })].Key
		}
		return keys
	}
	p := &deploy.Pipeline{}
	for _, s := range g.Sources {
		p.Sources = append(p.Sources, s.Key)
	}
	for _, w := range g.writes[:len(g.Writes)] {
		insert := *w.Insert
		insert.Sources = rekey(insert.Sources)
		p.Inserts = append(p.Inserts, &insert)
	}
	for _, s := range g.stages {
		if !s.keepsState() {
			continue
		}
		described := *s.state
		described.Readers, described.Sides = slices.Clone(described.Readers), slices.Clone(described.Sides)
		for i, side := range described.Sides {
			described.Sides[i].Sources = rekey(side.Sources)
		}
		p.States = append(p.States, &described)
	}
	return p
}

// Definition stands for what the graph computes, and from where. Sinks' markers have it.
func (g *Graph) Definition(salt string) string {
	var parts []string
	isSecret := false
	for _, w := range g.writes[:len(g.Writes)] {
		parts, isSecret = append(parts, w.Insert.Definition.Plain...), isSecret || w.Insert.Definition.Secret
	}
	for _, s := range g.Sources {
		parts = append(parts, s.Table.Identity())
	}
	slices.Sort(parts)
	return Fingerprint(salt, strings.Join(parts, "\n"), isSecret)
}

// Fingerprint returns a short digest of a text, which is a slow one if the text holds a secret.
func Fingerprint(salt, text string, isSecret bool) string {
	if isSecret || secret.In(text) {
		return secret.Digest(salt, text)
	}
	return fmt.Sprintf("%016x", xxh3.HashString(text))
}
