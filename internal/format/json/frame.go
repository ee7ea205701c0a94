package json

import (
	"bytes"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/format"
)

// Begin implements format.TextFormat.
func (f *Format) Begin(head format.Head) (*format.Layout, *format.RecordError) {
	if bad := format.CheckHead(head); bad != nil {
		return nil, bad
	}
	if f.multiLine == "true" || f.multiLine == "" && f.spansLines(head) {
		return &format.Layout{Frame: (&valueFramer{dialect: f.dialect}).frame, Records: f}, nil
	}
	return &format.Layout{Lines: true, Frame: f.frameLines, Records: f}, nil
}

// spansLines reports whether a file has something other than one object on each line.
// A first line that is merely bad must not count, or it would swallow the lines after it.
func (f *Format) spansLines(head format.Head) bool {
	text := head.Text[f.dialect.blanks(head.Text):]
	line, _, _ := bytes.Cut(text, []byte("\n"))
	if line = bytes.TrimSpace(line); len(line) == 0 || line[0] != '{' && line[0] != '[' {
		return false
	}
	if inside := bytes.TrimSpace(line[1:]); len(inside) == 0 || line[0] == '[' && inside[0] == '{' && f.variantColumn == "" {
		return true
	}
	l := lexer{dialect: f.dialect}
	l.reset(line) // which spares a copy of the whole head of most files
	end, _ := l.skip(0)
	if end == failed {
		l.reset(text)
		end, _ = l.skip(0)
	}
	if end == failed {
		return false
	}
	rest := bytes.TrimSpace(line[min(end, len(line)):])
	return end > len(line) || len(rest) > 0 && (rest[0] == '{' || rest[0] == ',')
}

// frameLines passes over blank lines. As in Spark, a line that is an array of objects has a record for each.
func (f *Format) frameLines(records []format.Span, text []byte, last bool) ([]format.Span, int) {
	first := len(records)
	records, framed := format.FrameLines(records, text, last)
	isPlain := func(line format.Span) bool {
		return text[line.From] == '{' || text[line.From] == '[' && f.variantColumn != ""
	}
	for first < len(records) && isPlain(records[first]) {
		first++
	}
	lines := slices.Clone(records[first:])
	records = records[:first]
	for _, line := range lines {
		if isPlain(line) {
			records = append(records, line)
		} else {
			records = f.frameOddLine(records, text[:line.To], int(line.From))
		}
	}
	return records, framed
}

func (f *Format) frameOddLine(records []format.Span, text []byte, at int) []format.Span {
	line := bytes.TrimSpace(bytes.TrimPrefix(text[at:], format.ByteOrderMark))
	if f.dialect.blanks(line) == len(line) {
		return records
	}
	if line[0] == '[' && line[len(line)-1] == ']' {
		if first := bytes.TrimSpace(line[1:])[0]; first == '{' || first == ']' {
			records, _ = (&valueFramer{dialect: f.dialect}).frameFrom(records, text, at, true)
			return records
		}
	}
	return append(records, format.Span{From: int32(at), To: int32(len(text))})
}

// valueFramer finds values that follow each other, alone or in arrays, however they are spaced.
type valueFramer struct {
	dialect
	inArray bool
}

func (v *valueFramer) frame(records []format.Span, text []byte, last bool) ([]format.Span, int) {
	return v.frameFrom(records, text, 0, last)
}

func (v *valueFramer) frameFrom(records []format.Span, text []byte, at int, last bool) ([]format.Span, int) {
	for at < len(text) {
		switch c := text[at]; {
		case isSpace(c) || c == ',':
			at++
		case c == '/' && v.comment(text[at:]) > 0:
			if at+v.comment(text[at:]) == len(text) && !last {
				return records, at
			}
			at += v.comment(text[at:])
		case c == '/' && v.comments && !last:
			return records, at
		case c == '[' && !v.inArray, c == ']' && v.inArray:
			v.inArray = !v.inArray
			at++
		default:
			end := v.endOfValue(text, at)
			if end == len(text) && !last {
				return records, at
			}
			records = append(records, format.Span{From: int32(at), To: int32(end)})
			at = end
		}
	}
	if last && v.inArray { // the file was cut short, which an empty record reports
		records = append(records, format.Span{From: int32(at), To: int32(at)})
	}
	return records, at
}

// endOfValue only counts brackets; the decoder checks the rest. It ends a broken value where the next one must begin.
func (v *valueFramer) endOfValue(text []byte, start int) int {
	depth, previous := 0, byte(',')
	for i := start; i < len(text); i++ {
		c := text[i]
		switch {
		case i > start && depth == 0 && (c == '\n' || v.inArray && (c == ',' || c == ']')):
			return i
		case isSpace(c):
			continue
		case c == '/' && v.comment(text[i:]) > 0:
			i += v.comment(text[i:]) - 1
			continue
		case c == '/' && v.comments:
			return len(text) // the comment goes on in more text, or else is never closed
		case c == '"' || c == '\'' && v.singleQuotes:
			for i++; i < len(text) && text[i] != c && text[i] != '\n'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case c == '{' && previous != ':' && previous != ',' && previous != '[':
			return i
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			if depth--; depth <= 0 {
				return i + 1
			}
		}
		previous = c
	}
	return len(text)
}
