package format

import (
	"bytes"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/types"
)

// TextFormat is a format whose files are text. It sees them as UTF-8, with no compression or byte-order mark.
type TextFormat interface {
	RecordFormat
	// Begin works out a file's layout from its start.
	Begin(head Head) (*Layout, *RecordError)
	NewInferrer(zone *time.Location) Inferrer
}

// Separated is a TextFormat in which a newline is text like any other.
type Separated interface {
	// Separator returns what ends a record, or nil if only the end of the file does.
	Separator() []byte
}

// Head is the start of a text file.
type Head struct {
	Text   []byte
	Whole  bool          // Text is all of the file
	Fields []types.Field // those that the file should have, or nil if they are being inferred
	Warn   func(message string)
	Tail   func() []byte // returns the end of the file, if that is cheap to get; it may be nil
}

// Layout says where the records of one file are, and how to read them.
type Layout struct {
	Skip  int  // how many bytes come before the first record
	Lines bool // no record has a newline, so Frame keeps no state and can start on any line
	Frame Framer
	// Records decodes the records. Layouts with the same Key can use each other's decoders.
	Records RecordFormat
	Key     string
}

// Span is where one record lies.
type Span struct{ From, To int32 }

// Framer appends the places of the whole records at the start of text, and returns how much text they use up.
// It is called again with the rest and more, until last says that there is no more.
type Framer func(records []Span, text []byte, last bool) ([]Span, int)

// Inferrer finds the fields of the records that it is shown.
type Inferrer interface {
	// Begin announces a file, whose records come next.
	Begin(layout *Layout)
	// Add looks at one record. One that is bad changes nothing that a reader would not report.
	Add(record []byte) *RecordError
	Fields() ([]types.Field, error)
}

// NameReporter is a RecordDecoder whose records name their own fields.
type NameReporter interface {
	// ReportNames reports on the records since the last call: the declared fields that none had,
	// and the names that they had but are not declared.
	ReportNames() (absent, undeclared []string)
}

// NextLine returns the length of the first line of text without its ending and with it, or 0 for the second
// if the line may go on.
func NextLine(text []byte, last bool) (length, whole int) {
	if length = bytes.IndexByte(text, '\n'); length >= 0 {
		whole = length + 1
	} else if last {
		length, whole = len(text), len(text)
	}
	if length > 0 && text[length-1] == '\r' {
		length--
	}
	return length, whole
}
