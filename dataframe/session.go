// Package dataframe builds queries, from SQL or by chaining transforms. Package batch runs those that read streams.
package dataframe

import (
	"context"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/session"
)

// Session holds tables, views and functions by name. It is Spark's SparkSession, and is safe for concurrent use.
type Session session.Session

// NewSession returns an empty session, in the time zone UTC.
func NewSession() *Session { return (*Session)(session.New()) }

func (s *Session) inside() *session.Session { return (*session.Session)(s) }

// ReadStream returns the rows of a source. The schema lists its columns as CREATE TABLE does, as in
// "product STRING, amount INT", and may be "" for a source that has its own.
func (s *Session) ReadStream(source connector.Source, schema string) DataFrame {
	return DataFrame(s.inside().Read(source, schema))
}

// Exec runs a script's statements in order. An INSERT INTO that reads no stream is run to its end.
// The others are returned, for batch.Start.
func (s *Session) Exec(ctx context.Context, script string) ([]Write, error) {
	streaming, err := s.inside().Exec(ctx, script)
	var writes []Write
	for _, write := range streaming {
		writes = append(writes, Write(write))
	}
	return writes, err
}
