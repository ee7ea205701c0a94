// Package formats finds a data format by its name.
package formats

import (
	"strings"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/format/avro"
	"github.com/mbatch-engine/mbatch/internal/format/csv"
	"github.com/mbatch-engine/mbatch/internal/format/debezium"
	"github.com/mbatch-engine/mbatch/internal/format/json"
	"github.com/mbatch-engine/mbatch/internal/options"
)

var recordFormats = []string{"json", "csv", "avro", "raw", debezium.Name}

// Records reads the options of the named format, for records that come one by one.
// Mistakes, an unknown name included, are left in set, and the result is only of use if set.Err is nil.
func Records(set *options.Set, name string) format.RecordFormat {
	switch strings.ToLower(name) {
	case "json":
		return json.ReadFormat(set, false)
	case "csv":
		return csv.ReadFormat(set, false)
	case debezium.Name:
		return debezium.ReadFormat(set)
	case "avro":
		return avro.ReadFormat(set, "avroSchema")
	case "raw":
		return raw{}
	default:
		set.Fail("format", "%s", strings.TrimSpace("'"+name+"' is not one of "+strings.Join(recordFormats, ", ")+". "+
			fault.DidYouMean(name, recordFormats)))
		return nil
	}
}

// Values is Records for the values of messages, which have nothing before them.
func Values(set *options.Set, name string) format.RecordFormat {
	if strings.EqualFold(name, "csv") {
		const reason = "a Kafka record is one row with no lines above it, and its cells fill the columns in order"
		if set.Bool("header", false) {
			set.Fail("header", reason)
		}
		if set.Int("skipRows", 0, 0) > 0 {
			set.Fail("skipRows", reason)
		}
	}
	return Records(set, name)
}

// Keys is Values for their keys, which share every option but the schema.
func Keys(set *options.Set, name string) format.RecordFormat {
	if strings.EqualFold(name, "avro") {
		return avro.ReadFormat(set, "keyAvroSchema")
	}
	return Values(set, name)
}
