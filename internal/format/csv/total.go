package csv

import (
	"bytes"
	"math"
	"regexp"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format"
)

const totalHint = "It seems to be a total row. Set 'totalRows' to 'skip' to leave such rows out, or to 'keep' if it is data."

var totalLabel = regexp.MustCompile(`(?i)^\W*((grand |sub-?)?totals?|sum)\W*$`)

// hasTotalLabel looks at the first cell of a line that is not empty.
func (d *dialect) hasTotalLabel(line []byte) bool {
	for cell := range bytes.SplitSeq(line, []byte(d.separator)) {
		if len(bytes.Trim(cell, ` "`)) > 0 {
			return totalLabel.Match(cell)
		}
	}
	return false
}

// findTotal returns the last line of a file if it has a total's label, and a number that the rows above add up to.
// Where rows are only the first of the file, any number that is at least their sum will do.
func (s *sheet) findTotal(head format.Head, rows [][]string) string {
	text := head.Text
	if !head.Whole {
		if head.Tail == nil {
			return ""
		}
		text = head.Tail()
	}
	text = bytes.TrimRight(text, " \r\n"+s.cut.separator)
	line := text[bytes.LastIndexByte(text, '\n')+1:]
	if !s.cut.hasTotalLabel(line) {
		return ""
	}
	complete := head.Whole && len(rows) < sampleRows-1
	if complete {
		rows = rows[:max(len(rows)-1, 0)]
	}
	cells := newSplitter(s.cut)
	cells.split(line)
	for column, cell := range cells.texts() {
		total, isNumber := s.number(column, cell)
		sum := 0.0
		for _, row := range rows {
			if column < len(row) {
				value, _ := s.number(column, row[column])
				sum += value
			}
		}
		const rounding = 0.011
		if isNumber && sum != 0 && (math.Abs(total-sum) < rounding || !complete && math.Abs(total) > math.Abs(sum)) {
			return string(line)
		}
	}
	return ""
}

func (s *sheet) number(column int, cell string) (float64, bool) {
	v := vec.New(types.Double)
	if s.textOf(column).Parser(v.Type, nil)(v, []byte(cell)) != nil || v.IsNull(0) {
		return 0, false
	}
	return vec.Values[float64](v)[0], true
}

// isTotal reports whether a record is the line that findTotal found.
func (s *sheet) isTotal(record []byte) bool {
	return s.total != "" && strings.TrimRight(format.View(record), " "+s.cut.separator) == s.total
}
