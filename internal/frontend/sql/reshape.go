package sql

import "github.com/mbatch-engine/mbatch/internal/plan/unresolved"

// reshaped reads any PIVOT and UNPIVOT clauses after a table, or after a join.
func (p *parser) reshaped(input unresolved.Relation) unresolved.Relation {
	for {
		switch at := p.at(); {
		case p.maybe("PIVOT"):
			input = p.aliased(p.pivot(at, input))
		case p.maybe("UNPIVOT"):
			input = p.aliased(p.unpivot(at, input))
		default:
			return input
		}
		p.grow()
	}
}

func (p *parser) pivot(at unresolved.At, input unresolved.Relation) unresolved.Relation {
	p.expect("(")
	pivot := &unresolved.Pivot{At: at, Input: input, Aggregates: list(p, p.pivotItem)}
	p.expect("FOR")
	columns := oneOrParenthesized(p, func() unresolved.Expr { return p.columnReference() })
	if pivot.Column = columns[0]; len(columns) > 1 {
		pivot.Column = call(at, "struct", columns...)
	}
	p.expect("IN")
	pivot.Values = parenthesized(p, p.pivotItem)
	p.expect(")")
	return pivot
}

func (p *parser) pivotItem() unresolved.Expr {
	value := p.expr()
	if at := p.at(); p.maybe("AS") || p.peek().isName() && !p.is("FOR") {
		return &unresolved.Alias{At: at, Value: value, Names: []string{p.name("an alias")}}
	}
	return value
}

func (p *parser) columnReference() *unresolved.Name {
	return &unresolved.Name{At: p.at(), Parts: p.dottedName("a column name")}
}

func (p *parser) unpivot(at unresolved.At, input unresolved.Relation) unresolved.Relation {
	unpivot := &unresolved.Unpivot{At: at, Input: input, IncludeNulls: p.accept("INCLUDE", "NULLS")}
	if !unpivot.IncludeNulls {
		p.accept("EXCLUDE", "NULLS")
	}
	p.expect("(")
	unpivot.ValueColumns = oneOrParenthesized(p, p.columnName)
	p.expect("FOR")
	unpivot.NameColumn = p.columnName()
	p.expect("IN")
	unpivot.Sets = parenthesized(p, func() unresolved.UnpivotSet {
		set := unresolved.UnpivotSet{Columns: oneOrParenthesized(p, p.columnReference)}
		if p.maybe("AS") || p.peek().isName() {
			set.Label = p.name("an alias")
		}
		return set
	})
	p.expect(")")
	return unpivot
}
