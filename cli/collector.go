package cli

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// pacing starts paceCollector.
var pacing sync.Once

// paceCollector sets how much garbage the next cycle waits for, and does so again after each cycle.
//
// Go's own rule waits for as much as is live, since a cycle usually costs in proportion to that. But state and columns
// hold no pointers and cost a cycle nothing, so that rule would double a large query's memory and save no time.
func paceCollector() {
	sizes := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}}
	metrics.Read(sizes)
	debug.SetGCPercent(growthPercent(sizes[0].Value.Uint64(), sizes[1].Value.Uint64()))
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector() }, struct{}{})
}

// growthPercent takes the bytes that are live, and those that a cycle has to scan.
func growthPercent(live, scanned uint64) int {
	const (
		leastGarbage = 16 << 20
		leastHeap    = 4 << 20 // Go paces a smaller heap as if it had this size
	)
	return int(100 * (leastGarbage + min(live, live/8+scanned)) / max(live, leastHeap))
}
