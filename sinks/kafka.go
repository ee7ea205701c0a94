package sinks

import (
	"context"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors"
	"github.com/mbatch-engine/mbatch/internal/connectors/kafka"
)

// Kafka writes a record for each row to a topic, in transactions: a read_committed consumer sees each exactly once.
// Each field stands for the table option in its comment, and a zero field is left out.
type Kafka struct {
	// Brokers are the first brokers to ask, as host:port (kafka.bootstrap.servers).
	Brokers []string
	// Topic is the topic to write (topic).
	Topic string
	// Format is that of the records' values: "json", the default, "csv", "avro" or "raw" (format).
	Format string
	// KeyColumns are the columns that make a record's key (keyColumns).
	KeyColumns []string
	// PrimaryKey is the default of KeyColumns. With it, a batch writes at most one record for each key.
	PrimaryKey []string
	// Options holds any other option of a kafka sink or its format, under the name that a script uses.
	Options map[string]string
}

// Describe implements connector.Sink.
func (k Kafka) Describe(schema *arrow.Schema, mode connector.OutputMode) (connector.SinkInfo, error) {
	return k.sink().Describe(schema, mode)
}

// Open implements connector.Sink.
func (k Kafka) Open(ctx context.Context, spec connector.WriteSpec) (connector.Output, error) {
	return k.sink().Open(ctx, spec)
}

func (k Kafka) sink() connector.Sink {
	return kafka.Connector.Sink.Make(connectors.Table{Options: k.Options, PrimaryKey: k.PrimaryKey}, map[string]string{
		"kafka.bootstrap.servers": strings.Join(k.Brokers, ","),
		"topic":                   k.Topic,
		"format":                  k.Format,
		"keyColumns":              strings.Join(k.KeyColumns, ","),
	})
}
