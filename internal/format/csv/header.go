package csv

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/types"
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

// Begin implements format.TextFormat.
func (f *Format) Begin(head format.Head) (*format.Layout, *format.RecordError) {
	d, skip := f.preamble(head)
	fields := f.dataFields(head.Fields)
	s := f.bestSample(d, head, skip, fields)
	result := &sheet{Format: f, cut: s.dialect}
	if len(s.rows) > 0 && f.header == "true" {
		at := s.findHeader(fields, f.skipRows < 0)
		result.names, skip = headerNames(s.rows[at]), s.ends[at]
		if bad := f.checkHeader(fields, s.rows[at], s.separator); bad != nil {
			return nil, bad
		}
		if at > 0 {
			head.Warn("passing over the lines above the header")
		}
		result.measure(len(result.names), s.rows[at], s.rows[at+1:])
		result.cut.trimLeading = result.cut.trimLeading || spaced(s.rows[at:at+1])
	} else if len(s.rows) > 0 {
		if f.header == "" && f.looksLikeHeader(s, fields) {
			return nil, &format.RecordError{
				Reason: "it seems to start with a header",
				Hint:   "Set 'header' = 'true' in the table's CREATE TABLE, or 'header' = 'false' if the first row is data.",
			}
		}
		if head.Fields == nil {
			fields = make([]types.Field, s.usualWidth())
		}
		result.measure(len(fields), nil, s.rows)
		result.cut.trimLeading = result.cut.trimLeading || len(s.rows) > 1 && spaced(s.rows)
	}
	framer := f.framer(result.cut, head.Warn)
	return &format.Layout{
		Skip: skip, Lines: framer.quoted == nil, Frame: framer.frame, Records: result,
		Key: fmt.Sprintf("%#v %q %d %d", result.cut, result.names, result.width, result.filled),
	}, nil
}

// preamble passes over the lines that 'skipRows' counts, and over Excel's line that names the separator.
func (f *Format) preamble(head format.Head) (d dialect, skip int) {
	for range f.skipRows {
		_, whole := format.NextLine(head.Text[skip:], head.Whole)
		if skip += whole; whole == 0 {
			break
		}
	}
	d = f.dialect
	length, whole := format.NextLine(head.Text[skip:], head.Whole)
	named, ok := bytes.CutPrefix(head.Text[skip:skip+max(length, 0)], []byte("sep="))
	if ok && len(named) == 1 && named[0] != d.quote {
		d.separator = string(named)
		skip += whole
	}
	return d, skip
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
			score == bestScore && best.separator == "," && f.HasDecimalCommas() {
			best, bestScore = s, score
		}
	}
	return best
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
		if !utf8.Valid(record) {
			record = format.AppendWestern(nil, record)
		}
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

// spaced reports whether every separator has a space after it, which is then no part of the value.
func spaced(rows [][]string) bool {
	return !slices.ContainsFunc(rows, func(row []string) bool {
		return len(row) < 2 || slices.ContainsFunc(row[1:], func(cell string) bool { return !strings.HasPrefix(cell, " ") })
	})
}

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
		return fitting*1000 + min(width, 999)
	}
	return 0
}

func (s *sample) count(width int) (rows int) {
	for _, row := range s.rows {
		if len(row) == width {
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

func isEmpty(cell string) bool { return strings.TrimSpace(cell) == "" }

// headerNames gives empty and repeated names their place as a suffix, as Spark does.
func headerNames(row []string) []string {
	names, counts := make([]string, len(row)), map[string]int{}
	for _, cell := range row {
		counts[format.LooseName(cell)]++
	}
	for i, cell := range row {
		if names[i] = format.Trim([]byte(cell)); names[i] == "" {
			names[i] = unnamed(i)
		} else if counts[format.LooseName(cell)] > 1 {
			names[i] += strconv.Itoa(i)
		}
	}
	return names
}

func unnamed(place int) string { return "_c" + strconv.Itoa(place) }

// matchHeader returns the place of each field's name, or absent. A header is typed by people,
// so its words may be joined in any way: "Order ID" is order_id.
func matchHeader(fields []types.Field, names []string) []int {
	cells, best := slices.Repeat([]int{absent}, len(fields)), make([]format.Match, len(fields))
	matcher := format.NewMatcher(fields)
	for at, name := range names {
		if field, match := matcher.Match(name); field >= 0 && match > best[field] {
			cells[field], best[field] = at, match
		}
	}
	return cells
}

func countMatches(fields []types.Field, row []string) int {
	return len(slices.DeleteFunc(matchHeader(fields, headerNames(row)), func(cell int) bool { return cell == absent }))
}

func (f *Format) checkHeader(fields []types.Field, row []string, separator string) *format.RecordError {
	var missing []string
	for field, cell := range matchHeader(fields, headerNames(row)) {
		if cell == absent {
			missing = append(missing, fields[field].Name)
		}
	}
	if len(missing) == 0 || f.allowMissing && len(missing) < len(fields) {
		return nil
	}
	bad := &format.RecordError{
		Reason: fmt.Sprintf("its header has no column %s, or has it twice; the header is: %s",
			strings.Join(missing, ", "), format.Excerpt([]byte(strings.Join(row, separator)), 300)),
		Hint: "Declare the columns as the header names them, in backquotes if need be. " + format.AllowMissingHint,
	}
	if len(missing) == len(fields) {
		bad.Hint = "Check 'sep'. To take the columns by their order, set 'header' = 'false', " +
			"with 'skipRows' = '1' if the file has a header."
	}
	return bad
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

// measure sets how many cells a record has. A separator at the end of the header, or of every row, adds no column;
// one at the end of only some rows is a sign of shifted values.
func (s *sheet) measure(columns int, header []string, rows [][]string) {
	s.width, s.filled = columns, columns
	if len(rows) == 0 || slices.ContainsFunc(rows, func(row []string) bool { return len(row) != len(rows[0]) }) {
		return
	}
	width := len(rows[0])
	spare := func(row []string) bool {
		return !slices.ContainsFunc(row[min(width, columns):], func(cell string) bool { return !isEmpty(cell) })
	}
	if width < columns && header != nil && spare(header) ||
		width > columns && !slices.ContainsFunc(rows, func(row []string) bool { return !spare(row) }) {
		s.width, s.filled = width, min(width, columns)
	}
}
