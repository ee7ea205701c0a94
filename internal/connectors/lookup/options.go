// Package lookup has what the tables that are asked by key share.
package lookup

import (
	"cmp"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/options"
)

// WithDefaults fills in the options that are not set.
func WithDefaults(o connector.LookupOptions) connector.LookupOptions {
	o.Concurrency, o.BatchSize, o.Tries = cmp.Or(max(o.Concurrency, 0), 100), max(o.BatchSize, 1), cmp.Or(max(o.Tries, 0), 4)
	o.CacheTTL, o.Timeout = cmp.Or(o.CacheTTL, time.Minute), cmp.Or(o.Timeout, 30*time.Second)
	return o
}

// Options returns those that every lookup table has.
func Options(concurrency string) options.List {
	return options.List{
		{Name: "concurrency", Type: options.Integer, Default: concurrency, Least: 1, Help: "The most requests under way. Equal keys share one."},
		{Name: "cacheSize", Type: options.Integer, Default: "0", Help: "How many keys' answers are kept, misses included"},
		{Name: "cacheTtl", Type: options.Duration, Default: "1 minute", Help: "How long an answer is kept"},
		{Name: "timeout", Type: options.Duration, Default: "30s", Help: "The longest that one try takes"},
		{Name: "retries", Type: options.Integer, Default: "3", Help: "How many more tries follow, with a backoff from 0.1 to 10 s"},
		{
			Name: "ordered", Type: options.Boolean, Default: "true",
			Help: "With `false`, a row whose answer has come passes those that wait. No row passes a batch's end or the watermark.",
		},
	}
}

// ReadOptions reads those options.
func ReadOptions(set *options.Set) connector.LookupOptions {
	o := connector.LookupOptions{
		Concurrency: int(set.Int("concurrency")), BatchSize: 1, CacheSize: int(set.Int("cacheSize")), CacheTTL: set.Duration("cacheTtl"),
		Timeout: set.Duration("timeout"), Tries: 1 + int(set.Int("retries")), Unordered: !set.Bool("ordered"),
	}
	if o.CacheTTL == 0 {
		o.CacheSize = 0
	}
	return o
}
