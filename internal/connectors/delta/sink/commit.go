package sink

import (
	"context"
	"strconv"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors/delta/deltalog"
	"github.com/mbatch-engine/mbatch/internal/data/each"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/storage"
)

// commit is an entry on its way into the log.
type commit struct {
	deltalog.Info
	marker *connector.Marker // nil for a batch
	files  []stagedFile      // of new rows
	// derived is the other files that the try at hand has staged, which depend on the table as it was then.
	derived []storage.Move

	records []int64 // of the tries
	refused bool    // the last one is certain not to land
	landed  bool

	hasLeftFiles bool // which only those records list
}

// land publishes the files, and writes the entry: with what the table needs for the rows, and what more returns, which may be nil.
func (o *output) land(ctx context.Context, c *commit, more func(*deltalog.Snapshot) ([]deltalog.Action, error)) error {
	number, err := o.publish(ctx, c.marker, append(each.Map(c.files, stagedFile.move), c.derived...))
	if c.records, c.refused = append(c.records, number), false; err != nil {
		return err
	}
	var next *standing
	if c.marker != nil {
		next = &standing{c.marker, number}
		c.records = append(c.records, o.record)
	}
	c.countOutput()
	return o.commit(ctx, c.Info, next, func(table *deltalog.Snapshot) (actions []deltalog.Action, err error) {
		defer func() { c.refused, c.landed = err != nil, err == nil && (actions != nil || next != nil) }()
		if o.txn != nil && table.Txn(o.txn.AppID) >= o.txn.Version || o.isBatch() && c.isIn(table) {
			return nil, nil
		}
		if actions, err = o.checkTable(table); err != nil {
			return nil, err
		}
		if more != nil {
			others, err := more(table)
			if err != nil {
				return nil, err
			}
			actions = append(actions, others...)
		}
		if c.marker != nil {
			actions = append(actions, continueSparkTxn(table, c.marker)...)
		}
		if o.txn != nil {
			actions = append(actions, deltalog.Action{Txn: &deltalog.Txn{AppID: o.txn.AppID, Version: o.txn.Version, LastUpdated: new(time.Now().UnixMilli())}})
		}
		return append(actions, additions(c.files)...), nil
	})
}

// isIn reports whether an earlier write of the commit has landed after all.
func (c *commit) isIn(table *deltalog.Snapshot) bool {
	return c.landed && len(c.files) > 0 && table.Known()(c.files[0].move().To)
}

func (c *commit) countOutput() {
	if c.Metrics != nil {
		return
	}
	var rows, bytes int64
	for _, f := range c.files {
		rows, bytes = rows+f.Add.Rows(), bytes+f.Add.Size
	}
	c.Metrics = spellMetrics(map[string]int64{"numFiles": int64(len(c.files)), "numOutputRows": rows, "numOutputBytes": bytes})
}

func spellMetrics(metrics map[string]int64) map[string]string {
	spelt := map[string]string{}
	for name, value := range metrics {
		spelt[name] = strconv.FormatInt(value, 10)
	}
	return spelt
}

// conclude removes what the tries of a commit have left, and starts the maintenance. Whatever fails here, a later Discard does.
func (o *output) conclude(ctx context.Context, c *commit, outcome error) error {
	// A stream's files stay after a refusal, since its recovery may have to commit them.
	once := o.isBatch() || o.spec.Overwrite != nil
	if outcome != nil && (!once || !c.refused) {
		return outcome
	}
	for _, number := range c.records {
		switch {
		case number == o.record || number < 0:
		case outcome != nil || o.isBatch() && !c.landed:
			_ = o.retire(ctx, number)
		case !c.hasLeftFiles:
			_ = o.RemoveRecord(ctx, number)
		}
	}
	if outcome == nil && c.landed {
		o.maintenance.Wake()
	}
	return outcome
}

// checkTable fails if another writer has changed what the rows must be. For a batch it returns what the table needs to take them.
func (o *output) checkTable(table *deltalog.Snapshot) ([]deltalog.Action, error) {
	if o.isBatch() && table.IsDefinedAs(o.before) {
		return o.fit.changes, nil
	}
	if !o.isBatch() && o.checked.Metadata == table.Metadata && o.checked.Protocol == table.Protocol {
		return nil, nil
	}
	again := *o.config
	if !o.isBatch() {
		again.mergeSchema, again.overwriteSchema, again.properties = false, false, nil
	}
	now, err := o.prepare(&again, table)
	if err != nil {
		return nil, err
	}
	if !now.takesRowsOf(o.fit) {
		return nil, fault.Script("DELTA_METADATA_CHANGED", "another writer has changed the columns or the constraints of %s", table.Table).
			WithHint("Run the query again, to go by the new ones.")
	}
	o.checked.Metadata, o.checked.Protocol = table.Metadata, table.Protocol
	return now.changes, nil
}
