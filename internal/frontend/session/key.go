package session

import (
	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/frontend/sql"
)

func primaryKey(schema *sql.Schema) []string {
	if schema == nil {
		return nil
	}
	return schema.PrimaryKey
}

// keyedSink gives a key to a sink that keeps no rows, so that it can stand in for one that does.
type keyedSink struct {
	connector.Sink
	key []string
}

func (s keyedSink) Describe(schema *arrow.Schema, mode connector.OutputMode) (connector.SinkInfo, error) {
	info, err := s.Sink.Describe(schema, mode)
	info.Key = s.key
	return info, err
}
