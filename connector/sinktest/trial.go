package sinktest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/offsets"
)

const (
	workers      = 2
	rowsPerWrite = 50
)

var schema = types.ArrowSchema([]types.Field{{Name: "id", Type: types.BigInt}})

// trial is one scenario on one sink, and what the sink should hold by now.
type trial struct {
	Fixture
	ctx       context.Context // ends when the sink has had enough time
	info      connector.SinkInfo
	processes []*process

	nextID   int64
	rows     []int64
	markers  map[string]*connector.Marker // by pipeline
	underWay []*epoch                     // begun, and neither committed nor fenced
}

// failure ends a scenario by a panic, so that scenarios read as plain lists of steps.
type failure struct{ error }

func failf(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }

func check(call string, err error) {
	if err != nil {
		failf("%s failed: %w", call, err)
	}
}

func play(ctx context.Context, fixture Fixture, patience time.Duration, s scenario) (err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	t := &trial{Fixture: fixture, ctx: ctx, markers: map[string]*connector.Marker{}}
	defer func() {
		cause := recover()
		cancel()
		for _, p := range t.processes {
			p.exit()
		}
		if failed, ok := cause.(failure); ok {
			err = failed.error
		} else if cause != nil {
			panic(cause)
		}
	}()
	t.info, err = t.Sink.Describe(schema, connector.Append)
	if check("Describe", err); !t.info.Transactional || t.info.ID == "" {
		failf("Describe has to give an ID, and say that the sink is Transactional")
	}
	s.run(t)
	return nil
}

// expectRows checks that a reader sees each committed row once and no other. A system may take a moment to show
// a commit and, as Kafka does, hold it back behind a transaction that is open.
func (t *trial) expectRows(when string) {
	for {
		seen, err := t.Read(context.WithoutCancel(t.ctx))
		check("Read", err)
		slices.Sort(seen)
		slices.Sort(t.rows)
		for i, id := range seen {
			if _, committed := slices.BinarySearch(t.rows, id); !committed {
				failf("%s, a reader sees row %d, which is not committed", when, id)
			} else if i > 0 && seen[i-1] == id {
				failf("%s, a reader sees row %d twice", when, id)
			}
		}
		if len(seen) == len(t.rows) || len(t.underWay) > 0 {
			return
		}
		if t.ctx.Err() != nil {
			failf("%s, a reader sees only %d of the %d committed rows", when, len(seen), len(t.rows))
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// process is one run of a pipeline.
type process struct {
	*trial
	pipeline string
	output   connector.TransactionalOutput
	exited   bool
}

func (t *trial) open(pipeline string) *process {
	output, err := t.Sink.Open(t.ctx, connector.WriteSpec{
		Pipeline: pipeline, Schema: schema, Mode: connector.Append, Zone: time.UTC,
		Workers: workers, Memory: 16 << 20, Log: slog.New(slog.DiscardHandler),
	})
	check("Open", err)
	transactional, ok := output.(connector.TransactionalOutput)
	if !ok {
		failf("a %T is no connector.TransactionalOutput", output)
	}
	t.processes = append(t.processes, &process{trial: t, pipeline: pipeline, output: transactional})
	return t.processes[len(t.processes)-1]
}

// start opens the sink and takes it over, with no epoch in doubt.
func (t *trial) start() *process {
	p := t.open("sinktest")
	p.recover()
	return p
}

func (p *process) exit() {
	if !p.exited {
		p.exited = true
		_ = p.output.Close() // one that was fenced may well fail
	}
}

func (p *process) fence() *connector.Marker {
	marker, err := p.output.Fence(p.ctx)
	check("Fence", err)
	p.underWay = slices.DeleteFunc(p.underWay, func(e *epoch) bool { return e.pipeline == p.pipeline })
	return marker
}

func (p *process) expectMarker(got *connector.Marker) {
	if want := p.markers[p.pipeline]; !reflect.DeepEqual(got, want) {
		failf("Fence gave the marker %+v, but the last commit had %+v", got, want)
	}
}

func (p *process) discard() {
	check("Discard", p.output.Discard(p.ctx))
	p.expectRows("after recovery")
}

func (p *process) recover() {
	p.expectMarker(p.fence())
	p.discard()
}

// expectFenced checks that a process does not take the sink back.
func (p *process) expectFenced() {
	if _, err := p.output.Fence(p.ctx); !errors.Is(err, connector.ErrFenced) {
		failf("a repeated Fence gave %v after another process had taken over, and not ErrFenced", err)
	}
}

// step is how far an epoch has come.
type step int

const (
	planned step = iota
	begun
	written
	closed
	prepared
	committed
)

func (s step) String() string {
	return [...]string{"", "Begin", "Write", "Close", "Prepare", "Commit"}[s]
}

// epoch is one attempt of a process.
type epoch struct {
	*process
	marker connector.Marker
	ids    []int64

	at          step
	transaction connector.Transaction
	writers     []connector.Writer
	staged      []byte
}

// plan returns an attempt at the epoch after the last commit, or one further ahead, with some writes of new rows.
func (p *process) plan(ahead int64, writes int) *epoch {
	e := &epoch{process: p, marker: connector.Marker{Pipeline: p.pipeline, Query: "query", Epoch: ahead, Attempt: rand.Text()}}
	if last := p.markers[p.pipeline]; last != nil {
		e.marker.Epoch += last.Epoch + 1
	}
	for range writes * rowsPerWrite {
		p.nextID++
		e.ids = append(e.ids, p.nextID)
	}
	e.marker.Offsets = map[string]offsets.Position{"numbers": {"numbers:0": p.nextID, "numbers:1": 1<<62 + 1}}
	return e
}

// try takes the steps up to the given one, and stops at the first that fails.
func (e *epoch) try(ctx context.Context, to step) error {
	for ; e.at < to; e.at++ {
		if err := e.take(ctx, e.at+1); err != nil {
			return err
		}
	}
	return nil
}

func (e *epoch) reach(to step) *epoch {
	if e.at == planned {
		e.underWay = append(e.underWay, e)
	}
	err := e.try(e.ctx, to)
	if check((min(e.at+1, committed)).String(), err); to == committed {
		e.countAsCommitted()
	}
	e.expectRows("after " + to.String())
	return e
}

func (e *epoch) countAsCommitted() {
	e.rows, e.markers[e.pipeline] = append(e.rows, e.ids...), &e.marker
	e.underWay = slices.DeleteFunc(e.underWay, func(other *epoch) bool { return other == e })
}

func (e *epoch) take(ctx context.Context, s step) (err error) {
	switch s {
	case begun:
		ranges := map[string][]offsets.Range{"numbers": {{Partition: "numbers:0", To: e.marker.Offsets["numbers"]["numbers:0"]}}}
		e.transaction, err = e.output.Begin(ctx, connector.Epoch{
			ID: e.marker.Epoch, Attempt: e.marker.Attempt, Planned: true, Ranges: func() map[string][]offsets.Range { return ranges },
		})
	case written:
		err = e.write()
	case closed:
		for _, writer := range e.writers {
			err = errors.Join(err, writer.Close())
		}
	case prepared:
		e.staged, err = e.transaction.Prepare(ctx)
	case committed:
		err = e.output.Commit(ctx, e.marker, e.staged)
	}
	return err
}

// write shares the rows among writers that run at once.
func (e *epoch) write() error {
	writes := slices.Collect(slices.Chunk(e.ids, rowsPerWrite))
	if e.writers = make([]connector.Writer, min(workers, len(writes))); e.info.Ordered {
		e.writers = make([]connector.Writer, 1)
	}
	var group errgroup.Group
	for number := range e.writers {
		group.Go(func() (err error) {
			e.writers[number], err = e.transaction.NewWriter()
			for i := number; err == nil && i < len(writes); i += len(e.writers) {
				err = lend(writes[i], func(rows arrow.Record) error { return e.writers[number].Write(rows, false) })
			}
			return err
		})
	}
	return group.Wait()
}

// lend spoils the record after the call, as the engine's reuse of it would.
func lend(ids []int64, call func(arrow.Record) error) error {
	column := vec.New(types.BigInt)
	values := vec.Extend[int64](column, len(ids))
	copy(values, ids)
	defer clear(values)
	return call((&vec.Batch{Columns: []*vec.Vector{column}, Len: len(ids)}).Record(schema))
}
