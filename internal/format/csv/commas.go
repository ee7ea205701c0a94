package csv

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/format"
)

// findCommas judges each column of a semicolon file, which is how spreadsheets save where a comma starts the fraction.
// It goes by the columns that are declared as numbers, or by all if there are no fields yet.
func (s *sheet) findCommas(fields []types.Field, rows [][]string) {
	if s.cut.separator != ";" {
		return
	}
	declared := make([]*types.Type, s.width)
	for field, cell := range s.cellsOf(fields) {
		if cell != absent && cell < s.width {
			declared[cell] = fields[field].Type
		}
	}
	s.commas = slices.Repeat([]format.Commas{format.CommasPossible}, s.width)
	points := make([]bool, s.width)
	for _, row := range rows {
		for column, cell := range row[:min(len(row), s.width)] {
			if t := declared[column]; fields != nil && (t == nil || !t.IsNumeric()) {
				continue
			}
			switch format.DecimalMark(cell) {
			case ',':
				s.commas[column] = format.CommasCertain
			case '.':
				points[column] = true
			}
		}
	}
	anywhere := slices.Contains(s.commas, format.CommasCertain)
	for column, own := range s.commas {
		switch whole := declared[column] != nil && declared[column].IsIntegral(); {
		case points[column] && own == format.CommasCertain:
			s.commas[column] = format.CommasLikely
		case points[column] || !anywhere || own == format.CommasCertain:
		case whole:
			s.commas[column] = format.CommasCertain
		default:
			s.commas[column] = format.CommasLikely
		}
	}
}

// textOf returns how the values of a cell are read.
func (s *sheet) textOf(cell int) *format.Text {
	if cell == absent || cell >= len(s.commas) {
		return &s.Text
	}
	return s.WithCommas(s.commas[cell])
}
