package sink

import (
	"encoding/json"
	"math"
	"strings"
	"time"

	"github.com/mbatch-engine/mbatch/internal/connectors/delta/deltalog"
	filesink "github.com/mbatch-engine/mbatch/internal/connectors/file/sink"
	"github.com/mbatch-engine/mbatch/internal/data/datetime"
	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/format/parquet"
)

// tree mirrors the structs of a row.
type tree map[string]any

func (t tree) set(path []string, value any) {
	for _, name := range path[:len(path)-1] {
		if t[name] == nil {
			t[name] = tree{}
		}
		t = t[name].(tree)
	}
	t[path[len(path)-1]] = value
}

// statistics describes some leaves of a file. It gives bounds for all that have values or for none:
// delta-rs takes a bound that is missing beside others for NULL, and skips the file.
func statistics(f filesink.Written, leaves []deltalog.Leaf) string {
	summaries := make(map[string]parquet.Summary, len(f.Columns))
	for _, column := range f.Columns {
		summaries[strings.Join(column.Path, "\x00")] = column
	}
	lows, highs, nulls := tree{}, tree{}, tree{}
	whole := true
	for _, leaf := range leaves {
		column, stored := summaries[strings.Join(leaf.Path, "\x00")]
		if !stored {
			column.Nulls = f.Rows
		}
		if nulls.set(leaf.Path, column.Nulls); column.Nulls == f.Rows || leaf.Type.Kind == types.KindBinary {
			continue
		}
		low, high := bounds(column)
		lows.set(leaf.Path, low)
		highs.set(leaf.Path, high)
		whole = whole && low != nil
	}
	if !whole {
		lows, highs = nil, nil
	}
	text, _ := json.Marshal(struct {
		Rows  int64 `json:"numRecords"`
		Lows  tree  `json:"minValues,omitempty"`
		Highs tree  `json:"maxValues,omitempty"`
		Nulls tree  `json:"nullCount,omitempty"`
	}{f.Rows, lows, highs, nulls}) // bounds gives nothing that JSON lacks
	return string(text)
}

// bounds returns none where JSON has no spelling that all readers take.
func bounds(c parquet.Summary) (low, high any) {
	switch t := c.Type; {
	case c.Min == nil:
	case t.IsIntegral(), t.Kind == types.KindString:
		return c.Min, c.Max
	case t.Kind == types.KindBoolean:
		return c.Min.(int64) != 0, c.Max.(int64) != 0
	case t.IsFloating():
		if !math.IsInf(c.Min.(float64), 0) && !math.IsInf(c.Max.(float64), 0) {
			return c.Min, c.Max
		}
	case t.Kind == types.KindDecimal:
		return json.Number(decimal.Append(nil, c.Min.(decimal.Num), t.Scale)), json.Number(decimal.Append(nil, c.Max.(decimal.Num), t.Scale))
	case t.Kind == types.KindDate:
		if low, high := c.Min.(int64), c.Max.(int64); isPlainDate(low) && isPlainDate(high) {
			return string(datetime.AppendDate(nil, int32(low))), string(datetime.AppendDate(nil, int32(high)))
		}
	case t.IsTimestamp():
		if low, high := c.Min.(int64), c.Max.(int64); isPlainTime(low) && isPlainTime(high) {
			return timeBounds(low, high, t.Kind == types.KindTimestamp)
		}
	}
	return nil, nil
}

// timeBounds are in milliseconds, so the upper one is rounded up, unless that would make it the year 10000.
func timeBounds(low, high int64, zoned bool) (string, string) {
	spell := func(micros int64, fraction string) string {
		if zoned {
			fraction += "Z"
		}
		return time.UnixMicro(micros).UTC().Format("2006-01-02T15:04:05" + fraction)
	}
	if !isPlainTime(high + 999) {
		return spell(low, ".000"), spell(high, ".000000")
	}
	return spell(low, ".000"), spell(high+999, ".000")
}
