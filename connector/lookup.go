package connector

import (
	"context"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
)

// LookupSource is a Source whose rows can be asked for by key, as JOIN ... FOR SYSTEM_TIME AS OF PROCTIME() does.
type LookupSource interface {
	Source
	// DescribeLookup returns the columns by which the source has to be asked, or nil if any will do, and how to ask.
	DescribeLookup() (keys []string, options LookupOptions)
	// OpenLookup connects.
	OpenLookup(ctx context.Context, spec LookupSpec) (Lookup, error)
}

// LookupSpec says what a query will ask of a LookupSource.
type LookupSpec struct {
	// Schema is the table's columns, and Keys the places of those that are asked by, in the order of DescribeLookup.
	Schema *arrow.Schema
	Keys   []int
	// Zone is the session's time zone.
	Zone *time.Location
}

// Lookup finds rows by key. Find is called from many goroutines at once.
type Lookup interface {
	// Find returns a list of structs for each row of keys: the table's rows that have that key. No key is NULL.
	// The result is the caller's to keep. Find must return when ctx ends, and is tried again after an error.
	Find(ctx context.Context, keys arrow.Record) (arrow.Array, error)
	Close() error
}

// LookupOptions says how requests are made. The zero value of each field is a default.
type LookupOptions struct {
	// Concurrency bounds the requests under way. The default is 100, as Flink's capacity.
	Concurrency int
	// BatchSize bounds the keys of one request. The default is 1.
	BatchSize int
	// CacheSize is how many keys' answers are kept, misses included. The default is none.
	CacheSize int
	// CacheTTL is how long an answer is kept. The default is one minute.
	CacheTTL time.Duration
	// Timeout bounds one try. The default is 30 seconds.
	Timeout time.Duration
	// Tries is how often a request is made before its failure stops the query. The default is 4.
	Tries int
	// Unordered lets a row whose answer has come pass those that still wait, within one epoch.
	Unordered bool
}
