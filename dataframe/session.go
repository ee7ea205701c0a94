package dataframe

import (
	"cmp"
	"context"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/gotype"
	"github.com/mbatch-engine/mbatch/internal/frontend/session"
	"github.com/mbatch-engine/mbatch/internal/frontend/sql"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
	"github.com/mbatch-engine/mbatch/sources"
)

// Session holds tables, views and functions by name. It is Spark's SparkSession, and is safe for concurrent use.
type Session session.Session

// NewSession returns an empty session, in the time zone UTC.
func NewSession() *Session { return (*Session)(session.New()) }

func (s *Session) inside() *session.Session { return (*session.Session)(s) }

// SetTimeZone sets the zone in which the DataFrames made from now on read and show times.
// It is spark.sql.session.timeZone.
func (s *Session) SetTimeZone(zone *time.Location) {
	s.inside().Configure(func(settings *session.Settings) { settings.Zone = cmp.Or(zone, time.UTC) })
}

// ReadStream returns the rows of a source. The schema lists its columns as CREATE TABLE does, as in
// "product STRING, amount INT", and may be "" for a source that has its own.
func (s *Session) ReadStream(source connector.Source, schema string) DataFrame {
	return DataFrame(s.inside().Read(source, schema))
}

// Read returns a static table: the rows that a source holds when the query runs. The schema is as for ReadStream,
// and for files "" has it inferred.
func (s *Session) Read(source connector.Source, schema string) DataFrame {
	if files, ok := source.(sources.Files); ok && files.Options["static"] == "" {
		files.Static = true
		source = files
	}
	if info, err := source.Describe(); err != nil || info.Static {
		return s.ReadStream(source, schema)
	}
	if inferrer, ok := source.(connector.SchemaInferrer); ok {
		return s.ReadStream(inferringSnapshot{snapshot{source}, inferrer}, schema)
	}
	return s.ReadStream(snapshot{source}, schema)
}

// snapshot is a source that is read once.
type snapshot struct{ connector.Source }

func (s snapshot) Describe() (connector.SourceInfo, error) {
	info, err := s.Source.Describe()
	info.Static = true
	return info, err
}

type inferringSnapshot struct {
	snapshot
	connector.SchemaInferrer
}

// FromSlice returns a static table of copies of rows. It is Spark's createDataFrame.
func FromSlice[T any](s *Session, rows []T) DataFrame {
	return DataFrame(s.inside().NewFrame(func() (unresolved.Relation, error) {
		writer, err := gotype.NewRowWriter[T]()
		if err != nil {
			return nil, err
		}
		b := writer.NewBatch()
		return &unresolved.LocalRelation{Fields: writer.Fields, Rows: b}, writer.Append(b, rows)
	}))
}

// Table returns a table or view of the session.
func (s *Session) Table(name string) DataFrame {
	return DataFrame(s.inside().NewFrame(func() (unresolved.Relation, error) { return &unresolved.Table{Name: name}, nil }))
}

// SQL returns the rows of one query, or of a SHOW, DESCRIBE or EXPLAIN. Exec runs the other statements.
// Each ? in the query takes the next argument, and each :name the one made by [Named]. An argument is a Go value
// or a Column, and is never read as SQL.
func (s *Session) SQL(query string, args ...any) DataFrame {
	nodes, err := nodesOf(each(args, Lit))
	if err != nil {
		return DataFrame(s.inside().NewFrame(func() (unresolved.Relation, error) { return nil, err }))
	}
	return DataFrame(s.inside().Query(query, nodes...))
}

// Named is the argument of [Session.SQL] for the parameter :name.
func Named(name string, value any) Column { return Lit(value).As(name) }

// Exec runs a script's statements in order. An INSERT INTO that reads no stream is run to its end.
// The others are returned, for batch.Start.
func (s *Session) Exec(ctx context.Context, script string) ([]Write, error) {
	streaming, err := s.inside().Exec(ctx, script, session.Pipeline{})
	var writes []Write
	for _, write := range streaming {
		writes = append(writes, Write(write))
	}
	return writes, err
}

// RegisterSink gives a sink a name for INSERT INTO, in place of any table or view of that name. The schema lists
// the names and types of its fields, as in "product STRING, amount INT". With "" it takes those of the query.
func (s *Session) RegisterSink(name string, sink connector.Sink, schema string, mode connector.OutputMode) (err error) {
	var parsed *unresolved.Schema
	if schema != "" {
		if parsed, err = sql.ParseSchema(schema); err != nil {
			return err
		}
	}
	s.inside().AddSink(name, sink, parsed, cmp.Or(mode, connector.Append))
	return nil
}
