package sql

import (
	"crypto/rand"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/fault"
)

// Template is a string as it was before the environment filled it: text and variables' names in turn, with text at both ends.
type Template []string

// Templates returns the strings of a script that have a ${env:NAME} in them, by their place.
// With it, a script can be passed on without the secrets that those may hold.
func Templates(script string, variables map[string]string) (templates map[fault.Pos]Template, err error) {
	defer fault.Recover(&err, "parsing SQL")
	if variables == nil {
		variables = map[string]string{}
	}
	s := newSource(script, variables)
	for _, splice := range s.splices {
		if references := s.splicedSecrets(splice.start, splice.end); references != nil {
			return nil, fault.Script("UNSUPPORTED_FEATURE", "%s stands outside quotes, so the job would have to hold its value", references[0]).
				At(s.position(splice.start)).WithHint("Put it in a string, with a CAST if it is no text; or, if it is no secret, give it with --set.")
		}
	}
	s.envMark, templates = rand.Text()+"!", map[fault.Pos]Template{}
	for p := (&parser{tokens: lex(s)}); p.peek().kind != endToken; {
		if p.peek().kind != stringToken {
			p.next++
		} else if pos, pieces := p.peek().pos, strings.Split(p.text(), s.envMark); len(pieces) > 1 {
			templates[pos] = pieces
		}
	}
	return templates, nil
}
