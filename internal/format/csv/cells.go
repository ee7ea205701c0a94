package csv

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/format"
)

// maxCells bounds the cells of one record. It is Spark's default.
const maxCells = 20480

// quoting says how well a record's quotes pair up.
type quoting uint8

const (
	paired   quoting = iota
	stray            // a quote inside quotes has no escape; as in Spark, such a cell is its text up to the separator
	unclosed         // the text ends inside quotes
)

type cell struct {
	text   []byte
	quoted bool
}

// splitter cuts records into cells, which last until the next record. It serves one goroutine.
type splitter struct {
	dialect
	cells     []cell
	unquoted  []byte
	sawQuotes bool
	toLine    bool // a record ends at a newline outside quotes, not only with the text
}

func newSplitter(d dialect) *splitter {
	d.separator = cmp.Or(d.separator, ",")
	return &splitter{dialect: d}
}

// split cuts a whole record.
func (s *splitter) split(record []byte) quoting {
	escape := cmp.Or(s.escape, s.quote)
	_, state := s.splitWith(escape, record)
	if s.mayUseBackslash(record, state) {
		if _, state = s.splitWith('\\', record); state != paired {
			_, state = s.splitWith(escape, record)
		}
	}
	return state
}

// mayUseBackslash reports whether a text that was just cut as RFC 4180 says broke its rules, perhaps by following Spark's.
func (s *splitter) mayUseBackslash(text []byte, state quoting) bool {
	if s.escape != 0 || !s.sawQuotes || !bytes.Contains(text, []byte{'\\', s.quote}) {
		return false
	}
	return state != paired ||
		slices.ContainsFunc(s.cells, func(c cell) bool { return !c.quoted && bytes.IndexByte(c.text, s.quote) >= 0 })
}

// splitWith cuts the record at the start of text, and returns its length.
func (s *splitter) splitWith(escape byte, text []byte) (int, quoting) {
	s.cells, s.unquoted, s.sawQuotes = s.cells[:0], s.unquoted[:0], false
	worst := paired
	for i := 0; ; i += len(s.separator) {
		if s.trimLeading {
			i = s.skipSpaces(text, i)
		}
		if i < len(text) && text[i] == s.quote && s.quote != 0 {
			var state quoting
			i, state = s.quotedCell(escape, text, i)
			worst, s.sawQuotes = max(worst, state), true
		} else {
			i = s.plainCell(text, i)
		}
		if i == len(text) || text[i] == '\n' {
			return i, worst
		}
	}
}

// add keeps one cell past the limit, to show that it was passed.
func (s *splitter) add(c cell) {
	if len(s.cells) <= maxCells {
		s.cells = append(s.cells, c)
	}
}

func (s *splitter) skipSpaces(text []byte, i int) int {
	for i < len(text) && text[i] <= ' ' && !s.endsCell(text, i) {
		i++
	}
	return i
}

func (s *splitter) endsCell(text []byte, i int) bool {
	return text[i] == s.separator[0] && strings.HasPrefix(format.View(text[i:]), s.separator) || text[i] == '\n' && s.toLine
}

// endOfCell returns the place of the first separator from i on, or else the end of the record.
func (s *splitter) endOfCell(text []byte, i int) int {
	if len(s.separator) == 1 && !s.toLine {
		if n := bytes.IndexByte(text[i:], s.separator[0]); n >= 0 {
			return i + n
		}
		return len(text)
	}
	for i < len(text) && !s.endsCell(text, i) {
		i++
	}
	return i
}

func (s *splitter) plainCell(text []byte, start int) int {
	i := s.endOfCell(text, start)
	end := i
	for s.trimTrailing && end > start && text[end-1] <= ' ' {
		end--
	}
	s.add(cell{text: text[start:end]})
	return i
}

func (s *splitter) quotedCell(escape byte, text []byte, start int) (int, quoting) {
	i, escapes := start+1, false
	for ; i < len(text); i++ {
		if s.isEscape(escape, text, i) {
			i, escapes = i+1, true
		} else if text[i] == s.quote {
			break
		}
	}
	inside, closing, state := text[start+1:i], i, unclosed
	if escapes {
		inside = s.unescape(escape, inside)
	}
	if i < len(text) {
		if i, state = s.skipSpaces(text, i+1), paired; i < len(text) && !s.endsCell(text, i) {
			i, state = s.endOfCell(text, i), stray
			inside = slices.Concat(text[start:start+1], inside, text[closing:i])
		}
	}
	s.add(cell{inside, true})
	return i, state
}

func (s *splitter) isEscape(escape byte, text []byte, i int) bool {
	return text[i] == escape && i+1 < len(text) && (text[i+1] == s.quote || text[i+1] == escape)
}

func (s *splitter) unescape(escape byte, text []byte) []byte {
	from := len(s.unquoted)
	for i := 0; i < len(text); i++ {
		if s.isEscape(escape, text, i) {
			i++
		}
		s.unquoted = append(s.unquoted, text[i])
	}
	return s.unquoted[from:]
}

// texts returns copies of the cells.
func (s *splitter) texts() []string {
	texts := make([]string, len(s.cells))
	for i, c := range s.cells {
		texts[i] = string(c.text)
	}
	return texts
}

func allEmpty(cells []cell) bool {
	return !slices.ContainsFunc(cells, func(c cell) bool { return format.Trim(c.text) != "" })
}
