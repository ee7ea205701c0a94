package sink

import (
	"context"
	"errors"
	"io"
	"reflect"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

// queuedBlocks keeps the server busy while a writer fills its next block.
const queuedBlocks = 8

// transaction is one of the database. A goroutine sends the writers' blocks, and has the connection until it is done.
type transaction struct {
	output  *output
	layout  *layout
	attempt string

	queue  chan *block
	cancel context.CancelFunc
	done   chan struct{}
	err    error         // of the goroutine
	conn   *pgxpool.Conn // nil before the first block, so that a quiet stream holds no transaction open
}

func (o *output) Begin(ctx context.Context, epoch connector.Epoch) (connector.Transaction, error) {
	ctx, cancel := context.WithCancel(ctx)
	t := &transaction{
		output: o, layout: o.layout, attempt: epoch.Attempt,
		queue: make(chan *block, queuedBlocks), cancel: cancel, done: make(chan struct{}),
	}
	o.open.Store(t.attempt, t)
	go func() {
		defer close(t.done)
		defer fault.Recover(&t.err, "writing to "+o.Description())
		if err := t.run(ctx); err != nil {
			t.err = o.failure(ctx, err)
		}
	}()
	return t, nil
}

func (t *transaction) NewWriter() (connector.Writer, error) {
	return &writer{transaction: t, types: types.Of(t.output.fields)}, nil
}

func (t *transaction) send(b *block) error {
	select {
	case t.queue <- b:
		return nil
	case <-t.done:
		return t.err
	}
}

// run sends blocks until the queue is closed.
func (t *transaction) run(ctx context.Context) error {
	for rows := (copyReader{queue: t.queue}); ; {
		if rows.next == nil {
			select {
			case rows.next = <-t.queue:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		if err := t.begin(ctx); err != nil || rows.next == nil {
			return err
		}
		rows.stream, rows.unread = rows.next.stream, []byte(copyHeader)
		if _, err := t.conn.Conn().PgConn().CopyFrom(ctx, &rows, rows.stream.statement); err != nil {
			return err
		}
	}
}

var errTableChanged = errors.New("the table has changed")

// begin opens the database's transaction, unless it is open.
func (t *transaction) begin(ctx context.Context) (err error) {
	if t.conn != nil {
		return nil
	}
	o := t.output
	if t.conn, err = o.pool.Acquire(ctx); err != nil {
		return err
	}
	if _, err := t.conn.Exec(ctx, strings.Join(t.layout.begin, "; ")); err != nil {
		return err
	}
	var batch pgx.Batch
	o.marker.enter(&batch)
	batch.Queue(tableQuery, o.name.Sanitize()).QueryRow(func(row pgx.Row) error {
		var now *table
		if err := row.Scan(&now); err != nil && !errors.Is(err, pgx.ErrNoRows) {
			return err
		}
		if !reflect.DeepEqual(now, t.layout.table) { // the next Fence fits the layout to it
			return errTableChanged
		}
		return nil
	})
	return t.conn.SendBatch(ctx, &batch).Close()
}

func (t *transaction) Prepare(ctx context.Context) ([]byte, error) {
	defer context.AfterFunc(ctx, t.cancel)()
	close(t.queue)
	if <-t.done; t.err != nil {
		return nil, t.err
	}
	for _, step := range t.layout.apply {
		if _, err := t.conn.Exec(ctx, step.statement); err != nil {
			return nil, t.output.failure(ctx, blame(err, step.column))
		}
	}
	if !t.layout.table.Plain { // a deferred constraint must not wait for the commit, which may follow that of another sink
		if _, err := t.conn.Exec(ctx, "SET CONSTRAINTS ALL IMMEDIATE"); err != nil {
			return nil, t.output.failure(ctx, err)
		}
	}
	return []byte(t.attempt), nil
}

func (t *transaction) commit(ctx context.Context, marker connector.Marker) error {
	if err := t.output.marker.replace(ctx, t.conn, marker); err != nil {
		return err
	}
	_, err := t.conn.Exec(ctx, "COMMIT")
	return err
}

// Abort also ends a transaction that has committed. The pool closes a connection whose transaction is still open.
func (t *transaction) Abort() {
	if !t.output.open.CompareAndDelete(t.attempt, t) {
		return
	}
	t.cancel()
	if <-t.done; t.conn != nil {
		t.conn.Release()
	}
}

// copyHeader is the signature, no flags and no extension. The trailer may be left out.
const copyHeader = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"

// copyReader is the data of one COPY, which goes on while blocks of its stream are waiting. It never waits for one,
// since the driver could not report the server's error meanwhile.
type copyReader struct {
	queue   <-chan *block
	stream  *stream
	current *block
	unread  []byte
	next    *block // taken from the queue, and not begun
}

func (r *copyReader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		if r.current != nil {
			blocks.Put(r.current)
			r.current = nil
		}
		if r.next == nil {
			select {
			case r.next = <-r.queue:
			default:
			}
		}
		if r.next == nil || r.next.stream != r.stream {
			return 0, io.EOF
		}
		r.current, r.unread, r.next = r.next, r.next.data, nil
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
