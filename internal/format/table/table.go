// Package table prints rows for people, as Spark's show does.
package table

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/width"

	"github.com/mbatch-engine/mbatch/internal/data/text"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format"
)

// pageRows bounds the rows that are held to find the columns' widths. A longer result is printed as several tables.
const pageRows = 10_000

// Style says how much is shown. Its zero value shows everything.
type Style struct {
	Title     string // printed before the table
	MaxRows   int
	MaxWidth  int  // of a cell, in characters
	Changelog bool // a first column tells inserts (+) from deletes (-)
}

type encoder struct {
	Style
	out     io.Writer
	zone    *time.Location
	header  []string
	numeric []bool
	page    [][]string
	rows    int
	printed bool
}

// NewEncoder returns an encoder that prints to out.
func (s Style) NewEncoder(out io.Writer, fields []types.Field, zone *time.Location) format.FileEncoder {
	e := &encoder{Style: s, out: out, zone: zone}
	if s.Changelog {
		e.header, e.numeric = []string{"op"}, []bool{false}
	}
	for _, field := range fields {
		e.header, e.numeric = append(e.header, Printable(field.Name)), append(e.numeric, field.Type.IsNumeric())
	}
	return e
}

func (e *encoder) Write(b *vec.Batch) error {
	for row := range b.Len {
		if e.rows++; e.MaxRows > 0 && e.rows > e.MaxRows {
			continue
		}
		var cells []string
		if e.Changelog {
			cells = append(cells, map[bool]string{false: "+", true: "-"}[b.Deletes])
		}
		for _, column := range b.Columns {
			cells = append(cells, e.cell(column, row))
		}
		if e.page = append(e.page, cells); len(e.page) == pageRows {
			if err := e.print(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *encoder) cell(column *vec.Vector, row int) string {
	var cell string
	switch {
	case column.IsNull(row):
		return "NULL"
	case column.Type.Kind == types.KindBinary:
		cell = fmt.Sprintf("[% X]", column.Bytes(row))
	default:
		cell = Printable(string(text.Append(nil, column, row, e.zone)))
	}
	if runes := []rune(cell); e.MaxWidth > 0 && len(runes) > e.MaxWidth {
		return string(runes[:max(e.MaxWidth-3, 0)]) + "..."
	}
	return cell
}

// Printable escapes the characters that would steer a terminal.
func Printable(s string) string {
	var result strings.Builder
	for _, r := range s {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			result.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			result.WriteRune(r)
		}
	}
	return result.String()
}

func displayWidth(s string) (columns int) {
	for _, r := range s {
		switch kind := width.LookupRune(r).Kind(); {
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			columns += 2
		case !unicode.Is(unicode.Mn, r):
			columns++
		}
	}
	return columns
}

func (e *encoder) print() error {
	lines := append([][]string{e.header}, e.page...)
	widths, rule := make([]int, len(e.header)), "+"
	for i := range widths {
		for _, cells := range lines {
			widths[i] = max(widths[i], displayWidth(cells[i]))
		}
		rule += strings.Repeat("-", widths[i]+2) + "+"
	}
	var result strings.Builder
	if !e.printed {
		result.WriteString(e.Title)
	}
	for line, cells := range lines {
		if line <= 1 {
			result.WriteString(rule + "\n")
		}
		for i, cell := range cells {
			padding := strings.Repeat(" ", widths[i]-displayWidth(cell))
			if e.numeric[i] {
				cell, padding = padding, cell
			}
			result.WriteString("| " + cell + padding + " ")
		}
		result.WriteString("|\n")
	}
	e.page, e.printed = e.page[:0], true
	_, err := io.WriteString(e.out, result.String()+rule+"\n")
	return err
}

func (e *encoder) Close() (err error) {
	if len(e.page) > 0 || !e.printed {
		err = e.print()
	}
	if err == nil && e.MaxRows > 0 && e.rows > e.MaxRows {
		_, err = fmt.Fprintf(e.out, "only showing top %d rows\n", e.MaxRows)
	}
	return err
}
