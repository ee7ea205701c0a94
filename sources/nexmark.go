package sources

import (
	"context"
	"strconv"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors"
	"github.com/mbatch-engine/mbatch/internal/connectors/generate/nexmark"
)

// Nexmark generates one table of the Nexmark benchmark's auction site. Its rows depend on its settings alone,
// so tables with the same settings fit together, and every run gives the same.
// Each field stands for the table option in its comment, and a zero field is left out.
type Nexmark struct {
	// Table is "person", "auction" or "bid" (table).
	Table string
	// Events ends the stream after so many events of all three tables (numEvents). By default it has no end.
	Events int64
	// Seed chooses the random values (seed).
	Seed int64
	// Options holds any other option of the 'nexmark' connector: "eventsPerSecond", "paced" and "startTime".
	Options map[string]string
}

// Describe implements connector.Source.
func (n Nexmark) Describe() (connector.SourceInfo, error) { return n.source().Describe() }

// Open implements connector.Source.
func (n Nexmark) Open(ctx context.Context, spec connector.ReadSpec) (connector.Reader, error) {
	return n.source().Open(ctx, spec)
}

func (n Nexmark) source() connector.Source {
	fields := map[string]string{"table": n.Table, "numEvents": unlessZero(n.Events), "seed": unlessZero(n.Seed)}
	return nexmark.Connector.Source.Make(connectors.Table{Options: n.Options}, fields)
}

// unlessZero returns a numeric field as an option, which is empty if the field is not set.
func unlessZero(n int64) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatInt(n, 10)
}
