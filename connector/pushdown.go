package connector

import "context"

// Filter is a condition on one column, which every row that a query wants satisfies. It is a hint: a source may leave
// out rows that fail it, and the query still tests those that come. Values compare as in SQL, with NaN above all others.
type Filter struct {
	// Column is a place in ReadSpec.Schema. Its type is not nested.
	Column int
	Op     FilterOp
	// Values has one value for a comparison, any number for In, and none for the tests of NULL. None is nil.
	// Each has the Go type in which Arrow holds the column, such as int32 for INT and DATE, int64 for TIMESTAMP,
	// string, []byte, or decimal128.Num with the column's scale.
	Values []any
}

// FilterOp is the test that a Filter makes.
type FilterOp string

// The tests. NULL passes only IsNull.
const (
	Equal          FilterOp = "="
	NotEqual       FilterOp = "!="
	Less           FilterOp = "<"
	LessOrEqual    FilterOp = "<="
	Greater        FilterOp = ">"
	GreaterOrEqual FilterOp = ">="
	In             FilterOp = "IN"
	IsNull         FilterOp = "IS NULL"
	IsNotNull      FilterOp = "IS NOT NULL"
)

// Estimator is a static Source that can tell its size without reading its rows.
type Estimator interface {
	// Estimate describes what Open would read for the spec, of which it needs only Schema, Filters and Zone.
	Estimate(ctx context.Context, spec ReadSpec) (Statistics, error)
}

// Statistics is the size of a table, for choosing a plan. No result may depend on it.
type Statistics struct {
	// Rows is about how many rows there are, and Bytes what they take as stored. Either may be Unknown.
	Rows, Bytes int64
}

// Unknown stands for a statistic that a source cannot give.
const Unknown = -1
