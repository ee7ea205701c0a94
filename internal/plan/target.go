package plan

import (
	"strings"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

// Target is a sink, as a query names it.
type Target struct {
	Name string // "" for one made in Go
	Sink connector.Sink
	Places
}

// Places is where a script declares a table and each of its options, by lower-case name.
type Places struct {
	Table   fault.Pos
	Options map[string]fault.Pos
}

// Locate gives a connector's error the place of the option at fault, or else of the table.
func (p Places) Locate(err error) error {
	if e := fault.As(err); e != nil {
		if pos, ok := p.Options[strings.ToLower(e.Option)]; ok {
			return fault.Locate(err, pos)
		}
	}
	return fault.Locate(err, p.Table)
}
