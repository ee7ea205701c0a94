package avro

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/options"
)

// frameSize is that of what a schema registry's clients put before a value: a zero, and the schema's id.
const frameSize = 5

// Format is the options for values that come one by one.
type Format struct {
	schema       *Schema // nil if there is a registry
	registry     *registry
	allowMissing bool
	log          *slog.Logger
	warned       sync.Map
}

// ReadFormat reads those options. With no registry, the one named schemaOption has the writer's schema.
func ReadFormat(set *options.Set, schemaOption string) *Format {
	f := &Format{
		schema:   options.Parse(set, schemaOption, func(text string) (*Schema, error) { return ParseSchema(text) }),
		registry: readRegistry(set), allowMissing: format.AllowMissing(set), log: slog.New(slog.DiscardHandler),
	}
	switch {
	case f.schema == nil && f.registry == nil:
		set.Fail(urlOption, "Avro needs it or, for values with no schema id before them, '%s'", schemaOption)
	case f.schema != nil && f.registry != nil:
		set.Fail(schemaOption, "leave it out, since with '%s' each record names its own schema", urlOption)
	}
	return f
}

// Connect implements format.Remote.
func (f *Format) Connect(ctx context.Context, log *slog.Logger) error {
	if f.log = log; f.registry == nil {
		return nil
	}
	return f.registry.connect(ctx, log)
}

// NewDecoder implements format.RecordFormat.
func (f *Format) NewDecoder(p format.Projection) (format.RecordDecoder, error) {
	return &decoder{Format: f, projection: p, ctx: context.Background(), plans: map[uint32]compiled{}}, nil
}

type decoder struct {
	*Format
	projection format.Projection
	ctx        context.Context
	cursor     cursor
	plans      map[uint32]compiled // by schema id
	last       compiled
	format.Tallies
}

// compiled has a schema's plan, or why it has none.
type compiled struct {
	id     uint32
	plan   *Plan
	bad    *format.RecordError
	extras []format.Tally // for plan.Undeclared
}

// SetContext implements format.Waiter.
func (d *decoder) SetContext(ctx context.Context) { d.ctx = ctx }

func (d *decoder) Decode(record []byte, out []*vec.Vector) error {
	plan, body, err := d.unframe(record)
	if err != nil {
		appendNulls(out)
		return err
	}
	for i := range d.last.extras {
		d.Count(&d.last.extras[i], 1)
	}
	c := &d.cursor
	*c = cursor{data: body}
	if plan.decode(c, out); c.left() > 0 {
		c.fail("%d bytes follow its last field", c.left())
		blank(out)
	}
	switch {
	case c.broken != nil && d.registry == nil && isFramed(record):
		c.broken.Hint = "It may start with a schema registry's id. If so, set '" + urlOption + "' in place of the schema."
		return c.broken
	case c.broken != nil:
		return c.broken
	case c.bad != nil:
		return c.bad
	default:
		return nil
	}
}

func isFramed(record []byte) bool { return len(record) >= frameSize && record[0] == 0 }

var errNoFrame = &format.RecordError{
	Reason: "it does not start with a schema registry's magic byte 0 and a schema id",
	Hint: "For Avro with no such start, set 'avroSchema', or for keys 'keyAvroSchema', in place of '" + urlOption + "'. " +
		"For a key that is plain text, set 'keyFormat' = 'raw'.",
}

func (d *decoder) unframe(record []byte) (_ *Plan, body []byte, err error) {
	var id uint32
	if d.registry != nil {
		if !isFramed(record) {
			return nil, nil, errNoFrame
		}
		id, record = binary.BigEndian.Uint32(record[1:]), record[frameSize:]
	}
	if d.last.plan == nil || d.last.id != id {
		if d.last, err = d.compile(id); err != nil {
			return nil, nil, err
		}
		if d.last.bad != nil {
			return nil, nil, d.last.bad
		}
	}
	return d.last.plan, record, nil
}

func (d *decoder) compile(id uint32) (c compiled, err error) {
	if known, ok := d.plans[id]; ok {
		return known, nil
	}
	schema, origin := d.schema, ""
	if d.registry != nil {
		if schema, err = d.registry.schema(d.ctx, id); err != nil {
			return c, err
		}
		origin = fmt.Sprintf("schema id %d: ", id)
	}
	c.id = id
	if c.plan, c.bad = schema.Compile(d.projection, d.allowMissing); c.bad != nil {
		c.bad.Reason = origin + c.bad.Reason
	} else if c.plan.Warning != "" {
		if _, warned := d.warned.LoadOrStore(origin+c.plan.Warning, true); !warned {
			d.log.Warn(origin + c.plan.Warning)
		}
	}
	if c.plan != nil {
		for _, name := range c.plan.Undeclared {
			c.extras = append(c.extras, format.Tally{Name: name})
		}
	}
	if len(d.plans) >= maxSchemas {
		clear(d.plans)
	}
	d.plans[id] = c
	return c, nil
}

func isBadRecord(err error) bool {
	_, ok := errors.AsType[*format.RecordError](err)
	return ok
}

// FieldsOf returns the columns of the schema that a record was written with.
func (f *Format) FieldsOf(ctx context.Context, record []byte) (_ []types.Field, err error) {
	schema := f.schema
	if f.registry != nil {
		if !isFramed(record) {
			return nil, errNoFrame
		}
		if schema, err = f.registry.schema(ctx, binary.BigEndian.Uint32(record[1:])); err != nil {
			return nil, err
		}
	}
	return schema.Fields()
}
