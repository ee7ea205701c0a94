package source

import (
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/mbatch-engine/mbatch/internal/connectors/kafka/columns"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/format"
)

const (
	// sampleRecords is how many records with none of a table's columns show that the table is declared wrongly.
	sampleRecords = 1000
	mostKeys      = 50 // in a message
)

// checkSparkColumns refuses columns that Spark fills with a record's key or value, unless the options say what they are.
func (c *config) checkSparkColumns(declared []types.Field) error {
	name := columns.Reserved(declared, c.keyColumns)
	if c.formatGiven || name == "" {
		return nil
	}
	return fault.Script("INVALID_OPTION.MISSING", "the column `%s` is a Kafka record's whole %s in Spark, but would be a field of its JSON here", name, strings.ToLower(name)).
		WithHint("For Spark's meaning, declare it as `%[1]s STRING METADATA FROM '%[2]s'`. For a field of that name, set 'format' = 'json'.",
			name, strings.ToLower(name))
}

// nameCheck finds the columns of a static table that no record has. A stream's are reported by the engine, as drift.
// A nil nameCheck does nothing.
type nameCheck struct {
	table  string
	strict bool // a bad record stops the query

	mutex           sync.Mutex
	records, sample int64
	absent, others  []string
}

// expect takes the number of offsets that will be read. Some of them may be no records.
func (n *nameCheck) expect(offsets int64) {
	if n != nil {
		n.mutex.Lock()
		defer n.mutex.Unlock()
		n.sample = min(sampleRecords, offsets/2+1)
	}
}

// observe takes the records that a part has decoded since the last call.
func (n *nameCheck) observe(p *part, records int) error {
	reporter, ok := p.decoder.(format.NameReporter)
	if n == nil || !ok {
		return nil
	}
	absent, undeclared := reporter.ReportNames()
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.records == 0 {
		n.absent = slices.Clone(absent)
	}
	n.records += int64(records)
	n.absent = slices.DeleteFunc(n.absent, func(name string) bool { return !slices.Contains(absent, name) })
	for _, key := range undeclared {
		if len(n.others) < mostKeys && !slices.Contains(n.others, key) {
			n.others = append(n.others, key)
		}
	}
	if !n.strict || n.records < n.sample || len(n.absent) < p.declared || len(n.others) == 0 {
		return nil
	}
	n.absent = nil // the error says it all
	return fault.Data("MALFORMED_RECORD_IN_PARSING", "the first %d records of %s have none of the table's columns; their keys are %s",
		n.records, n.table, n.keys()).
		WithHint("Declare the columns as the records name them, with a STRUCT for an object around them. %s", format.AllowMissingHint)
}

func (n *nameCheck) keys() string { return format.Excerpt([]byte(strings.Join(n.others, ", ")), 300) }

func (n *nameCheck) report(log *slog.Logger) {
	if n == nil {
		return
	}
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if len(n.absent) > 0 {
		log.Warn("no record has these columns, so they are NULL", "table", n.table, "columns", strings.Join(n.absent, ", "), "otherKeys", n.keys())
	}
}
