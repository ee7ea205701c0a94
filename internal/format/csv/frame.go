package csv

import (
	"bytes"
	"cmp"

	"github.com/mbatch-engine/mbatch/internal/format"
)

// framer finds records. It passes over comments and blank lines.
type framer struct {
	dialect
	quoted *splitter // nil if a record cannot span lines; then the framer has no state
	// onEmptyRow is called for each row of nothing but separators, which is left out. With nil, they are kept.
	onEmptyRow func()
}

func (f *Format) framer(d dialect, onEmptyRow func()) *framer {
	s := newSplitter(d)
	s.toLine = true
	result := &framer{dialect: s.dialect}
	if f.multiLine != "false" && d.quote != 0 {
		result.quoted = s
	}
	if f.skipEmptyRows {
		result.onEmptyRow = onEmptyRow
	}
	return result
}

func (f *framer) frame(records []format.Span, text []byte, last bool) ([]format.Span, int) {
	nextQuote := -1
	for at := 0; ; {
		length, whole := format.NextLine(text[at:], last)
		if whole == 0 {
			return records, at
		}
		if f.isSkipped(text[at : at+length]) {
			at += whole
			continue
		}
		if f.quoted != nil && nextQuote < at {
			if nextQuote = at + bytes.IndexByte(text[at:], f.quote); nextQuote < at {
				nextQuote = len(text)
			}
		}
		if f.quoted != nil && nextQuote < at+length {
			end, known := f.lastLine(text[at:], length, last)
			if !known {
				return records, at
			}
			if end > length {
				_, whole = format.NextLine(text[at+end:], true)
				length, whole = len(bytes.TrimSuffix(text[at:at+end], []byte("\r"))), end+whole
			}
		}
		records = append(records, format.Span{From: int32(at), To: int32(at + length)})
		at += whole
	}
}

func (f *framer) isSkipped(line []byte) bool {
	if len(line) == 0 || line[0] == f.comment && f.comment != 0 {
		return true
	}
	if c := line[0]; c > ' ' && c != f.separator[0] && (c != f.quote || len(line) < 2 || line[1] != c) {
		return false
	}
	if !bytes.Contains(line, []byte(f.separator)) {
		return len(bytes.TrimSpace(line)) == 0
	}
	if f.onEmptyRow == nil {
		return false
	}
	for cell := range bytes.SplitSeq(line, []byte(f.separator)) {
		if cell = bytes.TrimSpace(cell); len(cell) > 0 && (len(cell) != 2 || cell[0] != f.quote || cell[1] != f.quote) {
			return false
		}
	}
	f.onEmptyRow()
	return true
}

// lastLine returns where the record at the start of text ends, given the length of its first line.
// A quote that is never properly closed must not swallow the rows after it, so then the record is that one line.
func (f *framer) lastLine(text []byte, firstLine int, last bool) (end int, known bool) {
	usual := cmp.Or(f.escape, f.quote)
	escapes := []byte{usual, '\\'}
	if _, state := f.quoted.splitWith(usual, text[:firstLine]); state != unclosed {
		if !f.quoted.mayUseBackslash(text[:firstLine], state) {
			return firstLine, true
		}
		escapes = escapes[1:]
	} else if f.escape != 0 {
		escapes = escapes[:1]
	}
	for _, escape := range escapes {
		end, state := f.quoted.splitWith(escape, text)
		if end == len(text) && !last && len(text) <= format.MaxRecordSize {
			return 0, false
		}
		if state == paired && (end < len(text) || last) {
			return end, true
		}
	}
	return firstLine, true
}
