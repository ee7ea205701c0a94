package csv

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/format"
)

// sampleRows is how many of a file's rows decide its layout. The header must be among them.
const sampleRows = 100

var usualSeparators = []string{",", ";", "\t", "|"}

// sample is the first rows of a file, cut in one dialect.
type sample struct {
	dialect
	rows [][]string
	ends []int // where each row ends in the file
}

func (f *Format) sample(d dialect, head format.Head, skip int) *sample {
	s, text := &sample{dialect: d}, head.Text[skip:]
	// A space before a quote must not hide it while it is still open whether spaces count.
	d.trimLeading = true
	spans, _ := f.framer(d, func(string) {}).frame(nil, text, head.Whole)
	if len(spans) == 0 && f.header == "true" {
		spans, _ = f.framer(d, func(string) {}).frame(nil, text, true)
	}
	plain, trimming := newSplitter(s.dialect), newSplitter(d)
	for _, span := range spans[:min(len(spans), sampleRows)] {
		record := text[span.From:span.To]
		plain.split(record)
		row := plain.texts()
		if trimming.split(record); spaced([][]string{row}) {
			row = trimming.texts()
			for i := 1; i < len(row); i++ {
				row[i] = " " + row[i]
			}
		}
		_, ending := format.NextLine(text[span.To:], true)
		s.rows, s.ends = append(s.rows, row), append(s.ends, skip+int(span.To)+ending)
	}
	return s
}

// bestSample tries the usual separators, unless one is given. A comma wins ties, unless numbers have them.
func (f *Format) bestSample(d dialect, head format.Head, skip int, fields []types.Field) *sample {
	if d.separator != "" {
		return f.sample(d, head, skip)
	}
	var best *sample
	bestScore := -1
	for _, d.separator = range usualSeparators {
		if best != nil && !bytes.Contains(head.Text, []byte(d.separator)) {
			continue
		}
		s := f.sample(d, head, skip)
		if score := s.score(fields, f.header == "true"); score > bestScore ||
			best.separator == "," && (score == bestScore && f.HasDecimalCommas() ||
				score >= rowScore && score/rowScore == bestScore/rowScore && s.hasDecimalCommas()) {
			best, bestScore = s, score
		}
	}
	return best
}

// spaced reports whether every separator has a space after it, which is then no part of the value.
func spaced(rows [][]string) bool {
	return !slices.ContainsFunc(rows, func(row []string) bool {
		return len(row) < 2 || slices.ContainsFunc(row[1:], func(cell string) bool { return !strings.HasPrefix(cell, " ") })
	})
}

// hasDecimalCommas reports whether the rows are cut at semicolons, and some cell is a number with a comma.
func (s *sample) hasDecimalCommas() bool {
	return s.separator == ";" && slices.ContainsFunc(s.rows, func(row []string) bool {
		return slices.ContainsFunc(row, func(cell string) bool { return format.DecimalMark(cell) == ',' })
	})
}

// rowScore is what each row that fits adds to a score.
const rowScore = 1000

// score is higher the better a separator explains the rows.
func (s *sample) score(fields []types.Field, header bool) int {
	if len(s.rows) == 0 {
		return 0
	}
	width := s.usualWidth()
	if header {
		row := s.rows[s.findHeader(fields, true)]
		if width = len(row); fields != nil {
			return countMatches(fields, row)
		}
	}
	if fields != nil {
		width = len(fields)
	}
	if fitting := s.count(width); fields != nil || width > 1 && 2*fitting > len(s.rows) {
		return fitting*rowScore + min(width, rowScore-1)
	}
	return 0
}

func (s *sample) count(width int) (rows int) {
	for _, row := range s.rows {
		if len(row) >= width && isBlank(row[width:]) {
			rows++
		}
	}
	return rows
}

// usualWidth is the commonest number of cells, and the largest such.
func (s *sample) usualWidth() int {
	counts, usual := map[int]int{}, 0
	for _, row := range s.rows {
		width := len(row)
		if counts[width]++; counts[width] > counts[usual] || counts[width] == counts[usual] && width > usual {
			usual = width
		}
	}
	return usual
}

// findHeader returns the place of the header, which may have a title above it.
func (s *sample) findHeader(fields []types.Field, search bool) int {
	best, most := 0, 0
	switch {
	case !search:
	case fields == nil:
		best = s.firstOfTable()
	default:
		matcher := format.NewMatcher(fields)
		for at := 0; at < len(s.rows) && most < len(fields); at++ {
			if !slices.ContainsFunc(s.rows[at], matcher.Knows) {
				continue
			}
			if matches := countMatches(fields, s.rows[at]); matches > most {
				best, most = at, matches
			}
		}
	}
	return best
}

// firstOfTable passes over rows that are too narrow to be the header, if what follows them reads like one.
func (s *sample) firstOfTable() int {
	width := s.usualWidth()
	for at, row := range s.rows {
		named := len(slices.DeleteFunc(slices.Clone(row), isEmpty))
		// A title has a cell or two, and a header names all the columns but perhaps for an index.
		if named > 2 && named == width-1 && at == 0 || len(row) >= width && (named > 2 || named == width || named == 2 && width == 3) {
			if slices.ContainsFunc(row, func(cell string) bool { return format.IsNumber(strings.TrimSpace(cell)) }) {
				break
			}
			return at
		}
	}
	return 0
}

// looksLikeHeader goes by the fields' names, or else by a row of words above a column that is not text.
func (f *Format) looksLikeHeader(s *sample, fields []types.Field) bool {
	if fields != nil {
		return 2*countMatches(fields, s.rows[s.findHeader(fields, true)]) > len(fields)
	}
	at, typedBelow := s.firstOfTable(), false
	for column, name := range s.rows[at] {
		first, rest := f.NewGuess(time.UTC, false), f.NewGuess(time.UTC, false)
		if first.Add([]byte(name)); first.Type() != types.String {
			return false
		}
		for _, row := range s.rows[at+1:] {
			if column < len(row) {
				rest.Add([]byte(row[column]))
			}
		}
		typedBelow = typedBelow || !isEmpty(name) && name != f.NullValue && rest.Type() != types.String
	}
	return typedBelow
}
