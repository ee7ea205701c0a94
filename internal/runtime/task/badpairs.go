package task

import (
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator/join"
)

// isolatePairs makes dead letters of the pairs for which the condition of a join fails, if the write has a table for them.
func (c *compiler) isolatePairs(s *stage, sides [2][]logical.Column) error {
	o, err := c.sideOutputAt("join condition")
	if o == nil {
		return err
	}
	row := types.Struct(
		types.Field{Name: "left", Type: types.Struct(logical.Fields(sides[join.Left])...)},
		types.Field{Name: "right", Type: types.Struct(logical.Fields(sides[join.Right])...)})
	s.badPairs = func(t *task) operator.BadPairs { return badPairs{c.newRowLetters(o, t, row), row} }
	return nil
}

type badPairs struct {
	letters *rowLetters
	row     *types.Type
}

func (p badPairs) Count(pairs int) { p.letters.count(pairs) }

func (badPairs) Excuses(err error) bool { return isRowsFault(err) }

func (p badPairs) Add(pair *vec.Batch, cause error) error {
	sides, rest := &vec.Batch{Len: 1, Deletes: pair.Deletes}, pair.Columns
	for _, side := range p.row.Children() {
		sides.Columns = append(sides.Columns, &vec.Vector{Type: side, Len: 1, Children: rest[:len(side.Fields)]})
		rest = rest[len(side.Fields):]
	}
	if err := p.letters.addRow(sides, 0, fault.Summary(cause)); err != nil {
		return err
	}
	return p.letters.flush()
}
