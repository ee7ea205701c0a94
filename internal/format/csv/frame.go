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
	// searched is how far the text was searched in vain for a closing quote. Lines there are not searched again.
	searched      int
	skipEmptyRows bool // those of nothing but separators
	totalRows     string
	warn          func(message string)
}

func (f *Format) framer(d dialect, warn func(string)) *framer {
	s := newSplitter(d)
	s.toLine = true
	result := &framer{dialect: s.dialect, skipEmptyRows: f.skipEmptyRows, totalRows: f.totalRows, warn: warn}
	if f.multiLine != "false" && d.quote != 0 {
		result.quoted = s
	}
	return result
}

func (f *framer) frame(records []format.Span, text []byte, last bool) ([]format.Span, int) {
	records, used := f.find(records, text, last)
	if f.searched > 0 {
		f.searched -= used
	}
	if n := len(records); last && n > 1 && f.totalRows == "" && f.hasTotalLabel(text[records[n-1].From:records[n-1].To]) {
		f.warn("the last row seems to be a total; set 'totalRows' to 'skip' or 'keep'")
	}
	return records, used
}

func (f *framer) find(records []format.Span, text []byte, last bool) ([]format.Span, int) {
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
		if f.quoted != nil && nextQuote < at+length && at >= f.searched {
			end, known := f.recordLength(text, at, length, last)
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
	if len(line) == 0 || line[0] == f.comment && f.comment != 0 || f.totalRows == "skip" && f.hasTotalLabel(line) {
		return true
	}
	if c := line[0]; c > ' ' && c != f.separator[0] {
		return false
	}
	if !bytes.Contains(line, []byte(f.separator)) {
		return len(bytes.TrimSpace(line)) == 0
	}
	if !f.skipEmptyRows || !f.isEmptyRow(line) {
		return false
	}
	f.warn("passing over rows with no values; to read them as NULLs, set 'skipEmptyRows' = 'false'")
	return true
}

// isEmptyRow reports whether a line has nothing but separators and spaces, as a spreadsheet saves a blank row.
func (d *dialect) isEmptyRow(line []byte) bool {
	for cell := range bytes.SplitSeq(line, []byte(d.separator)) {
		if len(bytes.TrimSpace(cell)) > 0 {
			return false
		}
	}
	return true
}

// recordLength measures the record at text[at:], given the length of its first line.
// A quote that is never properly closed must not swallow the rows after it, so then the record is that one line.
func (f *framer) recordLength(text []byte, at, firstLine int, last bool) (length int, known bool) {
	text, escape, searched := text[at:], cmp.Or(f.escape, f.quote), 0
	length, state := f.quoted.splitWith(escape, text[:firstLine])
	for attempt, tried := range []byte{escape, '\\'} {
		if attempt == 0 && state != unclosed || attempt == 1 && !f.quoted.mayUseBackslash(text[:length], state) {
			continue
		}
		length, state = f.quoted.splitWith(tried, text)
		if length == len(text) && !last && len(text) <= format.MaxRecordSize {
			return 0, false
		}
		if state == paired && (length < len(text) || last) {
			return length, true
		}
		searched = max(searched, length)
	}
	f.searched = at + bytes.LastIndexByte(text[:searched], '\n')
	return firstLine, true
}
