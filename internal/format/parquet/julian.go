package parquet

import (
	"fmt"
	"time"

	meta "github.com/parquet-go/parquet-go/format"

	"github.com/mbatch-engine/mbatch/internal/data/datetime"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

// calendar says which of a file's values Spark wrote in the Julian calendar. As in Spark 4, a file that does not
// name a version of Spark has none.
type calendar struct {
	dates, int96 bool // dates stands for timestamps of 64 bits too
	zone         string
}

func calendarOf(pairs []meta.KeyValue) calendar {
	footer := map[string]string{}
	for _, pair := range pairs {
		footer[pair.Key] = pair.Value
	}
	version, bySpark := footer["org.apache.spark.version"]
	_, dates := footer["org.apache.spark.legacyDateTime"]
	_, int96 := footer["org.apache.spark.legacyINT96"]
	return calendar{
		dates: bySpark && (dates || version < "3.0.0"), int96: bySpark && (int96 || version < "3.1.0"),
		zone: footer["org.apache.spark.timeZone"],
	}
}

// rebasing returns the converter of a leaf, followed by the change to the Gregorian calendar if its values need that.
func (c calendar) rebasing(n *node) (converter, error) {
	convert, isInt96 := n.stored.convert, n.element.Type.V == meta.Int96
	switch kind := n.stored.sqlType.Kind; {
	case kind == types.KindDate && c.dates:
		return rebased(convert, func(days int32) int32 { return int32(datetime.FromJulianDays(int64(days))) }), nil
	case kind != types.KindTimestamp || isInt96 && !c.int96 || !isInt96 && !c.dates:
		return convert, nil
	}
	zone := time.UTC
	if c.zone != "" {
		var err error
		if zone, err = datetime.LoadZone(c.zone); err != nil {
			return nil, fmt.Errorf("column `%s` is in the Julian calendar of the unknown time zone '%s'", n.path, c.zone)
		}
	}
	return rebased(convert, func(micros int64) int64 { return datetime.FromJulianTime(micros, zone) }), nil
}

func rebased[T int32 | int64](convert converter, rebase func(T) T) converter {
	return func(out *vec.Vector, in values) error {
		start := out.Len
		err := convert(out, in)
		added := vec.Values[T](out)[start:]
		for i, value := range added {
			added[i] = rebase(value)
		}
		return err
	}
}
