package sql

import (
	"slices"
	"strconv"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
)

// IDENTIFIER(text) can stand wherever a name can, so it is replaced among the tokens, by names in backquotes.

// statementWithIdentifiers reads a statement. That is deferred if a name in it has to be computed.
func (p *parser) statementWithIdentifiers() unresolved.Statement {
	at, end, found := p.at(), p.next, false
	for ; !p.endsStatement(end); end++ {
		found = found || p.token(end).is("IDENTIFIER") && p.token(end+1).is("(")
	}
	if !found {
		return p.statement()
	}
	tokens := linked(append(slices.Clone(p.tokens[p.next:end]), token{pos: p.token(end).pos}))
	p.next = end
	computed := 0
	statement := (&parser{tokens: withIdentifiers(tokens, func(e unresolved.Expr) *unresolved.Constant {
		if text, ok := e.(*unresolved.Constant); ok && text.Type.Kind == types.KindString && text.Value != nil {
			return text
		}
		computed++ // a stand-in lets the syntax be checked now
		return &unresolved.Constant{Value: "name" + strconv.Itoa(computed)}
	})}).onlyStatement()
	if computed == 0 {
		return statement
	}
	return deferred(at, "IDENTIFIER of a computed name", func(evaluate unresolved.Evaluator) unresolved.Statement {
		return (&parser{tokens: withIdentifiers(tokens, func(e unresolved.Expr) *unresolved.Constant { return identifierText(evaluate, e) })}).onlyStatement()
	})
}

func identifierText(evaluate unresolved.Evaluator, e unresolved.Expr) *unresolved.Constant {
	return constantText(evaluate, e, "NOT_A_CONSTANT_STRING", "IDENTIFIER")
}

// withIdentifiers replaces each IDENTIFIER clause by the name that textOf gives for its argument.
func withIdentifiers(tokens []token, textOf func(unresolved.Expr) *unresolved.Constant) []token {
	var out []token
	for i := 0; i < len(tokens); i++ {
		argument := identifierArgument(tokens, i)
		if argument == nil {
			out = append(out, tokens[i])
			continue
		}
		at := unresolved.At{Pos: tokens[i].pos}
		name := &parser{tokens: tokensOf(textOf(argument), at), secret: true}
		parts := name.dottedName("a name")
		if name.peek().kind != endToken {
			panic(fault.Script(syntaxError, "IDENTIFIER needs a name, and nothing after it").At(at.Pos).
				WithHint("Put backquotes around a name that has spaces or symbols."))
		}
		name.tokens[0].parts = int32(len(parts))
		for _, t := range name.tokens[:name.next] {
			if t.kind == wordToken {
				t.kind, t.upper = quotedToken, ""
			}
			out = append(out, t)
		}
		i = int(tokens[i+1].closing)
	}
	return linked(out)
}

// identifierArgument returns the argument of the clause that starts at index, or nil if none does:
// a table can be named identifier, and have a column list.
func identifierArgument(tokens []token, index int) (argument unresolved.Expr) {
	if !tokens[index].is("IDENTIFIER") || !tokens[index+1].is("(") {
		return nil
	}
	p := &parser{tokens: tokens, next: index + 2}
	if argument = p.expr(); !p.is(")") {
		return nil
	}
	return argument
}

// linked gives each opening parenthesis the place of its closing one. The last token is the end.
func linked(tokens []token) []token {
	var open []int
	for i := range tokens {
		if tokens[i].is("(") {
			tokens[i].closing, open = int32(len(tokens)-1), append(open, i)
		} else if tokens[i].is(")") && len(open) > 0 {
			tokens[open[len(open)-1]].closing, open = int32(i), open[:len(open)-1]
		}
	}
	return tokens
}

// identifiedColumn reads the name that an IDENTIFIER clause left. A dot after it takes a field.
func (p *parser) identifiedColumn() unresolved.Expr {
	name := &unresolved.Name{At: p.at()}
	for i := range p.peek().parts {
		p.next += min(int(i), 1)
		name.Parts = append(name.Parts, p.take().text)
	}
	return name
}
