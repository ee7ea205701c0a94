package format

import (
	"errors"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/options"
)

// ReadMode returns the option 'mode'.
func ReadMode(set *options.Set, fallback Mode) Mode {
	return Mode(set.ChoiceOr("mode", string(fallback)))
}

// Policy says what a source does with a record that it cannot read.
type Policy struct {
	Mode       Mode
	DeadLetter bool // as in connector.ReadSpec
}

// Failure is a record for which a RecordDecoder returned an error.
type Failure struct {
	Err       error
	Raw       []byte
	Partition string
	Offset    int64
	// Place names the record, as in "line 7 of a.json". It is only called to stop the query, so it may be slow.
	Place func() string
}

// Handle settles the row that a failed Decode left in rows.Columns, just past rows.Len. It either keeps the row
// and counts it in rows.Len, or truncates every column of rows to rows.Len. An error stops the query.
func (p Policy) Handle(failure Failure, rows *vec.Batch, out connector.Collector) (kept bool, err error) {
	bad, ok := errors.AsType[*RecordError](failure.Err)
	if !ok {
		return false, failure.Err
	}
	if kept = p.Mode == Permissive; kept {
		rows.Len++
	} else {
		rows.Truncate(rows.Len)
	}
	if (p.Mode == FailFast || bad.Vital) && !p.DeadLetter {
		return false, Malformed(failure.Place(), bad, failure.Raw)
	}
	return kept, out.Reject(connector.BadRecord{
		Raw: failure.Raw, Partition: failure.Partition, Offset: failure.Offset, Reason: bad.Error(), Filled: kept,
	})
}

// Malformed is the error that stops a query at a bad record.
func Malformed(place string, bad *RecordError, raw []byte) *fault.Error {
	err := fault.Data("MALFORMED_RECORD_IN_PARSING", "cannot read %s: %w", place, bad)
	if len(raw) > 0 {
		err.Hint = "The record is: " + Excerpt(raw, 200) + "\n"
	}
	if bad.Vital {
		err.Hint += bad.Hint
		return err
	}
	if bad.Hint != "" {
		err.Hint += bad.Hint + "\n"
	}
	err.Hint += "To go on past bad records, set 'deadLetter' to a table that keeps them, or set 'mode' to " +
		"'PERMISSIVE' (NULL for what cannot be read) or 'DROPMALFORMED' (leave them out)."
	return err
}
