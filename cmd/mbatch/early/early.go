// Package early keeps the collector from running while the other packages start, where it took a quarter of a short run.
// It imports next to nothing, and so starts before most of them.
package early

import (
	"os"
	"runtime/debug"
)

func init() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400) // the first cycle then waits for 16 MiB, as it does once a query paces them
	}
}
