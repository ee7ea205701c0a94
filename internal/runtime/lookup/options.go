// Package lookup joins rows to the answers of asynchronous requests.
package lookup

import (
	"cmp"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/options"
)

// ReadOptions reads the options that every lookup table has.
func ReadOptions(set *options.Set, defaults connector.LookupOptions) connector.LookupOptions {
	o := WithDefaults(defaults)
	o.Concurrency = int(set.Int("concurrency", int64(o.Concurrency), 1))
	o.CacheSize, o.CacheTTL = int(set.Int("cacheSize", 0, 0)), set.Duration("cacheTtl", o.CacheTTL)
	o.Timeout, o.Tries = set.Duration("timeout", o.Timeout), 1+int(set.Int("retries", int64(o.Tries-1), 0))
	if o.Unordered = !set.Bool("ordered", true); o.CacheTTL == 0 {
		o.CacheSize = 0
	}
	return o
}

// WithDefaults fills in the options that are not set.
func WithDefaults(o connector.LookupOptions) connector.LookupOptions {
	o.Concurrency, o.BatchSize, o.Tries = cmp.Or(max(o.Concurrency, 0), 100), max(o.BatchSize, 1), cmp.Or(max(o.Tries, 0), 4)
	o.CacheTTL, o.Timeout = cmp.Or(o.CacheTTL, time.Minute), cmp.Or(o.Timeout, 30*time.Second)
	return o
}
