// Package gauge has the optional interfaces through which the built-in sources report what they measure.
package gauge

import (
	"context"

	"github.com/mbatch-engine/mbatch/offsets"
)

// Backlogger is a connector.Reader that knows how much its last Plan left for later in partitions without a range.
type Backlogger interface {
	Backlog() int64
}

// Expirer is a connector.Reader of a Seekable source whose old records are deleted, as Kafka's are by retention.
type Expirer interface {
	// Earliest returns the first offset that each partition still holds. It may run beside the other methods, and tries once.
	Earliest(ctx context.Context) (offsets.Position, error)
}

// FieldCounter is a connector.Collector that keeps count of the fields which records have and the table does not declare.
type FieldCounter interface {
	// CountUndeclared adds to a field's count. The empty name stands for any whose name the source has not kept.
	CountUndeclared(name string, count int64)
}
