package sql

import (
	"strconv"

	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
)

// sample reads `TABLESAMPLE (n ROWS | x PERCENT | BUCKET x OUT OF y) [REPEATABLE (seed)]`.
func (p *parser) sample(input unresolved.Relation) (sampled unresolved.Relation) {
	at := p.at()
	p.expect("TABLESAMPLE", "(")
	var fraction float64
	switch {
	case p.maybe("BUCKET"):
		fraction = float64(p.wholeNumber())
		p.expect("OUT", "OF")
		fraction /= float64(p.wholeNumber())
	case p.peek().kind == numberToken && p.ahead(1).is("PERCENT"):
		percent, err := strconv.ParseFloat(p.peek().text, 64)
		if err != nil {
			p.unexpected("a plain number")
		}
		fraction, p.next = percent/100, p.next+2
	default:
		sampled = &unresolved.Limit{At: at, Input: input, Count: p.value()}
		p.expect("ROWS")
	}
	if p.expect(")"); !(fraction <= 1) {
		fail(at, "INVALID_PARAMETER_VALUE", "a sample is from 0 to 100 percent")
	}
	var seed []unresolved.Expr
	if p.maybe("REPEATABLE", "(") {
		seed = append(seed, p.value())
		p.expect(")")
	}
	if sampled == nil {
		sampled = unresolved.Sample(at, input, fraction, seed...)
	}
	return sampled
}
