// Package infer works out a table's declaration from a sample of its data.
package infer

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/offsets"
)

// Options are a table's, by name.
type Options map[string]string

// Get returns an option, whatever the letter case of its name.
func (o Options) Get(name string) string {
	for key, value := range o {
		if strings.EqualFold(key, name) {
			return value
		}
	}
	return ""
}

// with returns the options with some set anew, or left out for "". Names and values take turns.
func (o Options) with(changes ...string) Options {
	changed := maps.Clone(o)
	for i := 0; i < len(changes); i += 2 {
		maps.DeleteFunc(changed, func(name, _ string) bool { return strings.EqualFold(name, changes[i]) })
		if changes[i+1] != "" {
			changed[changes[i]] = changes[i+1]
		}
	}
	return changed
}

// orElse is with for the options that are not given.
func (o Options) orElse(name, value string) Options { return o.with(name, cmp.Or(o.Get(name), value)) }

// forInference has JSON's dates and times recognised, as CSV's are.
func (o Options) forInference() Options {
	if !strings.EqualFold(o.Get("format"), "json") {
		return o
	}
	return o.orElse("inferTimestamp", "true").orElse("preferDate", "true")
}

// Table is what was inferred.
type Table struct {
	Name      string
	Connector string
	Options   Options
	Columns   []types.Field
	Notes     []string
}

// sample takes the first rows of a source, and counts the bad records among them.
type sample struct {
	take      func(arrow.Record)
	left      int64
	rows, bad int64
	reason    string // of the first
}

var errEnough = errors.New("the sample is complete")

func (s *sample) Collect(rows arrow.Record) error {
	if s.take != nil {
		s.take(rows)
	}
	if s.rows += rows.NumRows(); s.rows >= s.left {
		return errEnough
	}
	return nil
}

func (s *sample) Reject(record connector.BadRecord) error {
	s.bad, s.reason = s.bad+1, cmp.Or(s.reason, record.Reason)
	return nil
}

var quiet = slog.New(slog.DiscardHandler)

func open(ctx context.Context, source connector.Source, fields []types.Field, metadata ...string) (connector.Reader, error) {
	return source.Open(ctx, connector.ReadSpec{
		Schema: types.ArrowSchema(fields), Columns: format.All(fields), Metadata: metadata,
		Zone: time.UTC, Workers: 1, Log: quiet,
	})
}

func (s *sample) read(ctx context.Context, reader connector.Reader, ranges []offsets.Range) error {
	err := reader.Read(ctx, ranges, func(split connector.Split) error { return split.Decode(ctx, 0, s) })
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// allowBad makes a table that runs although some of its sample cannot be read, and that loses none of that.
func (t *Table) allowBad(bad int64, reason string) {
	if bad == 0 || t.Options.Get("mode") != "" {
		return
	}
	t.note("Records of the sample that cannot be read: %d. The first: %s", bad, reason)
	t.Options = t.Options.with("mode", string(format.Permissive))
	if name := strings.ToLower(t.Options.Get("format")); (name == "json" || name == "csv") && types.IndexOf(t.Columns, format.DefaultCorruptColumn) < 0 {
		t.note("They are kept in %s. A 'deadLetter' table can take them instead.", format.DefaultCorruptColumn)
		t.Columns = append(t.Columns, types.Field{Name: format.DefaultCorruptColumn, Type: types.String})
	}
}
