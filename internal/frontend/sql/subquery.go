package sql

import (
	"cmp"
	"crypto/sha256"
	"fmt"

	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
)

const maxSpelledTokens = 2000 // since each level of nested subqueries reads those inside it again

// subquery completes node with the query in parentheses that is next.
func (p *parser) subquery(node unresolved.Subquery) *unresolved.Subquery {
	start := p.next
	if node.Query = p.parenthesizedQuery(); p.next-start > maxSpelledTokens {
		return &node
	}
	digest := sha256.New()
	for _, t := range p.tokens[start:p.next] {
		if t.is("?") { // each is another parameter
			return &node
		}
		_, _ = fmt.Fprintf(digest, "%d%q", t.kind, cmp.Or(t.upper, t.text))
	}
	node.Spelling = string(digest.Sum(nil))
	return &node
}
