// Package sql reads Spark SQL queries and Flink-style table declarations into unresolved plans.
package sql

// Clauses is a relation with the clauses that stand around it.
type Clauses struct {
	At
	With          []CTE
	Body          Relation
	OrderBy       []SortItem
	Limit, Offset Expr
}

// Plan returns the relations that the clauses stand for.
func (c *Clauses) Plan() Relation {
	plan := c.Body
	if c.OrderBy != nil {
		plan = &Sort{At: c.At, Input: plan, Order: c.OrderBy}
	}
	if c.Limit != nil || c.Offset != nil {
		plan = &Limit{At: c.At, Input: plan, Count: c.Limit, Offset: c.Offset}
	}
	if c.With != nil {
		plan = &With{At: c.At, CTEs: c.With, Input: plan}
	}
	return plan
}

// Select is a SELECT up to its WINDOW clause.
type Select struct {
	At
	Distinct        bool
	DistinctOn      []Expr
	WithinWatermark bool
	Items           []Expr
	From            Relation // nil without FROM
	Where           Expr
	GroupBy         *GroupBy
	Having          Expr
	Windows         map[string]*Over // by name in lower case
}

// Plan returns the relations that s stands for.
func (s *Select) Plan() Relation {
	project := Project{At: s.At, Input: s.From, Items: s.Items, Windows: s.Windows}
	if s.Where != nil {
		project.Input = &Filter{At: s.At, Input: s.From, Condition: s.Where}
	}
	var plan Relation = &project
	if s.GroupBy != nil {
		plan = &Aggregate{Project: project, GroupBy: s.GroupBy}
	}
	if s.Having != nil {
		plan = &Having{At: s.At, Input: plan, Condition: s.Having}
	}
	if s.DistinctOn != nil {
		plan = &DistinctOn{At: s.At, Input: plan, Keys: s.DistinctOn, WithinWatermark: s.WithinWatermark}
	}
	if s.Distinct {
		plan = &Distinct{At: s.At, Input: plan}
	}
	return plan
}
