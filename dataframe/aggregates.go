package dataframe

import (
	"time"

	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
)

// Count counts the values that are not NULL or, for "*", the rows.
func Count(column any) Column { return call("count", named(column)) }

// CountDistinct counts the different values, or combinations of values, that have no NULL.
func CountDistinct(columns ...any) Column {
	return derive(each(columns, named), func(nodes []unresolved.Expr) unresolved.Expr {
		return &unresolved.Call{Name: "count", Args: nodes, Distinct: true}
	})
}

// Sum adds the values. Like the other aggregates, it passes over NULLs. Call reaches those that have no function here.
func Sum(column any) Column { return call("sum", named(column)) }

// Avg is the mean of the values.
func Avg(column any) Column { return call("avg", named(column)) }

// Min is the least value.
func Min(column any) Column { return call("min", named(column)) }

// Max is the greatest value.
func Max(column any) Column { return call("max", named(column)) }

// First is the value of the first row, even if that is NULL.
func First(column any) Column { return call("first", named(column)) }

// Last is the value of the last row, even if that is NULL.
func Last(column any) Column { return call("last", named(column)) }

// CollectList is an array of the values.
func CollectList(column any) Column { return call("collect_list", named(column)) }

// CollectSet is an array of the different values.
func CollectSet(column any) Column { return call("collect_set", named(column)) }

// Window is a key for GroupBy: the tumbling window that holds a time. Its column is named window,
// and is a struct of start and end.
func Window(column any, size time.Duration) Column { return Call("window", named(column), size) }

// SlidingWindow is Window for windows that start every slide, counted from offset past 1970.
// A row is in each window that holds its time.
func SlidingWindow(column any, size, slide, offset time.Duration) Column {
	return Call("window", named(column), size, slide, offset)
}

// SessionWindow is a key for GroupBy: a run of rows that each come within a gap of the one before. The gap is
// a time.Duration, or a Column of intervals or of text such as "5 minutes". Its column is named session_window.
func SessionWindow(column, gap any) Column { return Call("session_window", named(column), gap) }

// WindowTime is the event time of a window: a microsecond before its end. A later stateful step can group by it.
func WindowTime(column any) Column { return call("window_time", named(column)) }
