package sink

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

// connections serve two epochs, and the look at the marker after one of them has failed.
const connections = 3

// sessionSettings lift the limits that a long batch would meet again on every try, and have a lock that is not given
// reported. What the URL sets stands. A commit is always flushed, since the checkpoint goes on from it.
const sessionSettings = `
SELECT set_config(name, value, false) FROM pg_settings JOIN (VALUES ('statement_timeout', '0'), ('transaction_timeout', '0'),
  ('idle_in_transaction_session_timeout', '0'), ('lock_timeout', '30s'), ('jit', 'off'), ('client_min_messages', 'error'),
  ('default_transaction_isolation', 'read committed')) v(name, value) USING (name) WHERE source <> 'client';
SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`

type output struct {
	config
	zone *time.Location
	log  *slog.Logger
	pool *pgxpool.Pool
	name pgx.Identifier // with its schema

	marker *markerRow
	layout *layout  // since the last Fence
	open   sync.Map // the *transaction of each attempt that has not ended
}

// open only reads, so that a query that does not fit the table leaves a running one alone.
func open(ctx context.Context, c config, spec connector.WriteSpec) (connector.Output, error) {
	pool, err := c.Pool(ctx, connections, sessionSettings)
	if err != nil {
		return nil, err
	}
	o := &output{config: c, zone: spec.Zone, log: spec.Log, pool: pool}
	var t *table
	if o.name, err = o.locate(ctx); err == nil {
		o.marker = newMarkerRow(pool, o.name, spec)
		t, err = o.inspect(ctx)
	}
	if err == nil && t != nil {
		_, err = o.fit(ctx, t)
	}
	if err != nil {
		pool.Close()
		return nil, o.explain(ctx, err)
	}
	return o, nil
}

// fit returns the layout for a table, once the server has agreed to its statements.
func (o *output) fit(ctx context.Context, t *table) (*layout, error) {
	l, err := o.newLayout(t)
	if err != nil || len(l.inserts.columns) == 0 {
		return l, err
	}
	conn, err := o.pool.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Release()
	// One message, which the server runs to its end even if this process is paused.
	rehearsal := strings.Join(l.begin, "; ")
	for _, step := range l.apply {
		rehearsal += "; EXPLAIN " + step.statement
	}
	_, err = conn.Exec(ctx, rehearsal+"; ROLLBACK")
	return l, err
}

func (o *output) Fence(ctx context.Context) (*connector.Marker, error) {
	o.abortAll()
	o.pool.Reset() // they may be dead, and their temporary tables fit the old layout
	marker, err := o.takeOver(ctx)
	if err == nil {
		err = o.prepareTable(ctx)
	}
	return marker, o.explain(ctx, err)
}

func (o *output) takeOver(ctx context.Context) (*connector.Marker, error) {
	m, start := o.marker, o.createTables
	if m.owned {
		start = m.checkOwner // so as not to end the transactions of a successor
	}
	if err := start(ctx); err != nil {
		return nil, err
	}
	if err := m.evict(ctx); err != nil { // one may hold the row
		return nil, err
	}
	marker, err := m.claim(ctx)
	if err != nil {
		return nil, err
	}
	return marker, m.evict(ctx) // one may have begun before the claim
}

// createTables makes those that are missing. A table that was dropped takes its markers with it, since they speak of its rows.
func (o *output) createTables(ctx context.Context) error {
	if err := o.marker.createTable(ctx); err != nil {
		return err
	}
	if t, err := o.inspect(ctx); err != nil || t != nil {
		return err
	}
	var batch pgx.Batch // which is one transaction
	batch.Queue(o.createStatement())
	o.marker.forgetAll(&batch)
	err := o.pool.SendBatch(ctx, &batch).Close()
	if err == nil {
		o.log.Info("created a table", "table", o.Name)
	}
	return unlessCreated(err)
}

// prepareTable adds the columns that mergeSchema allows, and sets the layout.
func (o *output) prepareTable(ctx context.Context) error {
	for {
		t, err := o.inspect(ctx)
		if err != nil {
			return err
		} else if t == nil {
			return fault.Outage("%s has no table %s", o.Description(), o.name.Sanitize()).
				WithClass("TABLE_OR_VIEW_NOT_FOUND").
				WithHint("It was dropped while the query ran, or a type has its name.")
		}
		added := t.missing(o.fields)
		if o.layout, err = o.fit(ctx, t); err != nil || len(added) == 0 {
			return err
		}
		if _, err := o.pool.Exec(ctx, o.extendStatement(added)); err != nil {
			return err
		}
		o.log.Info("added columns", "table", o.Name, "columns", strings.Join(types.Names(added), ", "))
	}
}

func (o *output) Commit(ctx context.Context, marker connector.Marker, staged []byte) error {
	found, ok := o.open.Load(string(staged))
	if !ok {
		return fmt.Errorf("%s has no open transaction for batch %d", o.Description(), marker.Epoch)
	}
	t := found.(*transaction)
	err := t.commit(ctx, marker)
	t.Abort()
	return o.failure(ctx, err)
}

// failure is explain for the error of a transaction, which another process may have ended in order to take over.
func (o *output) failure(ctx context.Context, err error) error {
	if err = o.explain(ctx, err); errors.Is(err, connector.ErrUnavailable) {
		o.pool.Reset()
		if lost := o.explain(ctx, o.marker.checkOwner(ctx)); errors.Is(lost, connector.ErrFenced) {
			return lost
		}
	}
	return err
}

// Discard has nothing to do: what Fence ended is rolled back.
func (*output) Discard(context.Context) error { return nil }

func (o *output) abortAll() {
	o.open.Range(func(_, t any) bool {
		t.(*transaction).Abort()
		return true
	})
}

func (o *output) Close() error {
	o.abortAll()
	o.pool.Close()
	return nil
}
