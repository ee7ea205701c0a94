// Package relay is the sink that hands each epoch's rows, in order, to code in this process.
// It has no transaction, so an epoch may come again after a crash.
package relay

import (
	"cmp"
	"context"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format"
)

// Epoch describes the rows that are about to come.
type Epoch struct {
	connector.Epoch
	Fields []types.Field
	Mode   connector.OutputMode
	Zone   *time.Location
}

// Sink asks Begin for an encoder in every epoch, and closes that before it asks again.
type Sink struct {
	Description string
	Key         []string // lets it stand in for a sink that keeps rows by key
	Err         error    // a mistake in its options
	Begin       func(Epoch) format.FileEncoder
}

// Func is an encoder with nothing to close.
type Func func(*vec.Batch) error

func (f Func) Write(b *vec.Batch) error { return f(b) }
func (Func) Close() error               { return nil }

func (s Sink) Describe(*arrow.Schema, connector.OutputMode) (connector.SinkInfo, error) {
	return connector.SinkInfo{Description: s.Description, Ordered: true, Key: s.Key}, s.Err
}

func (s Sink) Open(_ context.Context, spec connector.WriteSpec) (connector.Output, error) {
	fields, err := types.FromArrow(spec.Schema.Fields())
	return output{s.Begin, Epoch{Fields: fields, Mode: spec.Mode, Zone: spec.Zone}}, cmp.Or(s.Err, err)
}

// output is also its own transaction, once it has an epoch.
type output struct {
	begin func(Epoch) format.FileEncoder
	epoch Epoch
}

func (o output) Begin(_ context.Context, epoch connector.Epoch) (connector.Transaction, error) {
	o.epoch.Epoch = epoch
	return o, nil
}

func (o output) NewWriter() (connector.Writer, error) {
	return writer{o.begin(o.epoch), types.Of(o.epoch.Fields)}, nil
}

func (output) Prepare(context.Context) ([]byte, error) { return nil, nil }
func (output) Abort()                                  {}
func (output) Close() error                            { return nil }

type writer struct {
	format.FileEncoder
	columns []*types.Type
}

func (w writer) Write(rows arrow.Record, deletes bool) error {
	b := vec.FromRecord(rows, w.columns)
	b.Deletes = deletes
	return w.FileEncoder.Write(b)
}
