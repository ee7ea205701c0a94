package csv

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/format/json"
)

// undeclaredCell is a cell that the header names and the table does not declare.
type undeclaredCell struct {
	format.Tally
	cell int
}

func (s *sheet) extraCells(declared []int, p format.Projection) (extras []undeclaredCell) {
	elsewhere := p.MatcherOfElsewhere()
	for cell, name := range s.names {
		if !slices.Contains(declared, cell) && !elsewhere.Knows(name) {
			extras = append(extras, undeclaredCell{format.Tally{Name: name}, cell})
		}
	}
	return extras
}

// settleExtraCells counts the cells of a record that no column takes, and fills in the rescued data.
func (d *decoder) settleExtraCells(cells []cell, out []*vec.Vector) {
	for i := range d.extras {
		if s := &d.extras[i]; s.cell < len(cells) && len(cells[s.cell].text) > 0 {
			d.Count(&s.Tally, 1)
			d.rescue(s.Name, cells[s.cell].text)
		}
	}
	for extra := d.width; extra < len(cells); extra++ {
		if len(cells[extra].text) > 0 {
			d.rescue(unnamed(extra), cells[extra].text)
		}
	}
	if len(d.text) > 0 {
		v := out[d.rescued]
		d.text = append(d.text, '}')
		d.text[0] = '{'
		v.Truncate(v.Len - 1)
		v.AppendBytes(d.text)
	}
}

// rescue adds a member, after a comma, to the record's rescued data.
func (d *decoder) rescue(name string, text []byte) {
	if d.rescued != absent {
		d.text = append(json.AppendQuoted(append(d.text, ','), []byte(name), false), ':')
		d.text = json.AppendQuoted(d.text, text, false)
	}
}
