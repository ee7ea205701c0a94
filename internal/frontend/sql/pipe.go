package sql

import (
	"strings"

	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
)

// pipeOperator reads what follows |>.
func (p *parser) pipeOperator(input unresolved.Relation) unresolved.Relation {
	at := p.at()
	pipe := &unresolved.Pipe{At: at, Input: input}
	switch {
	case p.accept("SELECT"):
		distinct := p.maybe("DISTINCT")
		if !distinct && p.is("ALL") && (p.ahead(1).is("*") || !p.endsExpr(1)) {
			p.next++
		}
		pipe.Operator, pipe.Items = "SELECT", list(p, p.selectItem)
		if pipe.Windows = p.windows(); distinct {
			return &unresolved.Distinct{At: at, Input: pipe}
		}
	case p.accept("EXTEND"):
		pipe.Operator, pipe.Items = "EXTEND", list(p, p.selectItem)
	case p.accept("SET"):
		pipe.Operator, pipe.Items = "SET", list(p, func() unresolved.Expr {
			item := &unresolved.Alias{At: p.at(), Names: []string{p.columnName()}}
			p.expect("=")
			item.Value = p.expr()
			return item
		})
	case p.accept("DROP"):
		pipe.Operator, pipe.Items = "DROP", list(p, func() unresolved.Expr {
			return &unresolved.Name{At: p.at(), Parts: []string{p.columnName()}}
		})
	case p.accept("AGGREGATE"):
		if pipe.Operator = "AGGREGATE"; !p.is("GROUP", "BY") {
			pipe.Items = list(p, p.selectItem)
		}
		if p.accept("GROUP", "BY") {
			pipe.Keys = list(p, p.pipeKey)
		}
	default:
		return p.pipeClause(pipe)
	}
	return pipe
}

func (p *parser) pipeKey() unresolved.Expr {
	if p.is("ALL") && p.endsExpr(1) || p.is("ROLLUP", "(") || p.is("CUBE", "(") || p.is("GROUPING", "SETS") {
		fail(p.at(), "UNSUPPORTED_FEATURE.PIPE_OPERATOR_AGGREGATE_UNSUPPORTED_CASE",
			"|> AGGREGATE takes no ALL, ROLLUP, CUBE or GROUPING SETS, so list its keys or write a SELECT")
	}
	return p.selectItem()
}

// pipeClause reads an operator that means what it does as a clause of a query.
func (p *parser) pipeClause(input *unresolved.Pipe) unresolved.Relation {
	switch at := input.At; {
	case p.accept("WHERE"):
		return &unresolved.Filter{At: at, Input: input, Condition: p.expr()}
	case p.accept("AS"):
		return &unresolved.Aliased{At: at, Input: input, Name: p.name("an alias")}
	case p.accept("PIVOT"):
		return p.aliased(p.pivot(at, input))
	case p.accept("UNPIVOT"):
		return p.aliased(p.unpivot(at, input))
	case p.is("TABLESAMPLE"):
		return p.sample(input)
	case p.isAny("UNION", "INTERSECT", "EXCEPT", "MINUS"):
		operation := &unresolved.SetOperation{At: at, Operator: strings.Replace(p.take().upper, "MINUS", "EXCEPT", 1)}
		if operation.All = p.accept("ALL"); !operation.All {
			p.accept("DISTINCT")
		}
		operation.Inputs = []unresolved.Relation{input, p.queryTerm()}
		return operation
	}
	start := p.next
	step := p.joinsAfter(input)
	if p.next == start {
		step = p.organized(input.At, input)
	}
	if p.next == start {
		panic(p.syntaxFault())
	}
	return step
}
