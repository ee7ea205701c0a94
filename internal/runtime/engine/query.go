package engine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/google/uuid"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/fault/secret"
	"github.com/mbatch-engine/mbatch/internal/plan"
	"github.com/mbatch-engine/mbatch/internal/state/checkpoint"
	"github.com/mbatch-engine/mbatch/internal/state/deploy"
	"github.com/mbatch-engine/mbatch/internal/storage"
	"github.com/mbatch-engine/mbatch/offsets"
	"github.com/mbatch-engine/mbatch/ratecontrol"
)

// Query is a running stream.
type Query struct {
	*incarnation
	Streaming
	given Job
	id    string
	name  string
	runID string
	// temporary says that the checkpoint was made for this run, and goes with it.
	temporary bool
	store     storage.Store
	lock      io.Closer
	locations locations
	sharing   plan.Sharing
	pause     time.Duration // after the last outage
	isNew     bool          // the checkpoint has no record of the query yet
	rate      *ratecontrol.Controller
	monitor   monitor
	retention retention

	stopping context.Context // ends when the query is to finish its epoch and stop
	stop     context.CancelFunc
	abandon  context.CancelCauseFunc
	done     chan struct{}
	err      error

	mutex   sync.Mutex
	waiters []waiter
}

// incarnation is what a query builds anew when it recovers from an outage.
type incarnation struct {
	*graph
	log *checkpoint.Log // belongs to the commit under way, if there is one

	deployment   deployment
	pipeline     *deploy.Pipeline // as the next commit is to store it
	tables       []*table
	seekable     map[string]offsets.Position // the positions of the last epoch that ran
	chainBytes   int64                       // in the state files
	liveBytes    int64                       // that a full checkpoint would take
	rewriteState bool

	nextEpoch  int64
	lastSeed   uint64 // of the plan of the epoch before it
	lastTime   int64  // of that plan: the epochs' clock never runs backwards
	replaying  bool   // the next epoch may have a logged plan
	lastStart  time.Time
	committing chan commitResult // nil with no commit under way

	planning  context.Context // ends with stopping, or when a commit fails
	interrupt context.CancelCauseFunc
}

// Start recovers the job's checkpoint and starts its loop. The end of ctx abandons the epoch at hand.
func Start(ctx context.Context, job Job, streaming Streaming) (*Query, error) {
	ctx, abandon := context.WithCancelCause(ctx)
	job.continuous = streaming.Continuous
	q := &Query{
		incarnation: &incarnation{replaying: true}, Streaming: streaming, given: job, runID: uuid.NewString(),
		abandon: abandon, done: make(chan struct{}),
	}
	q.stopping, q.stop = context.WithCancel(ctx)
	if err := q.open(ctx); err != nil {
		q.end(err)
		return nil, err
	}
	go q.monitor.run(ctx)
	go func() { q.end(q.supervise(ctx)) }()
	return q, nil
}

func (q *Query) open(ctx context.Context) (err error) {
	defer fault.Recover(&err, "starting the query")
	if err := q.untilAvailable(ctx, q.preflight); err != nil {
		return err
	}
	sinksChoose := q.Interval == SinksInterval
	if sinksChoose {
		q.Interval = 0
		for _, s := range q.sinks {
			q.Interval = max(q.Interval, s.info.Trigger)
		}
	}
	if q.rate, err = ratecontrol.New(q.Rate, q.Interval); err != nil {
		return fault.Script("", "rate control: %w", err)
	}
	if q.lock, err = checkpoint.Lock(ctx, q.store); err != nil {
		return err
	}
	if err = q.resume(ctx); mayPass(err) {
		err = q.recoverFrom(ctx, err)
	}
	if err != nil {
		return err
	}
	q.name = q.Name
	q.announce()
	if sinksChoose && q.Interval > 0 && !q.Drain && q.log.Last == nil {
		q.Log.Info("batches are " + q.Interval.String() + " apart, so that files are few; for results sooner, give a trigger, such as --trigger 5s")
	}
	return nil
}

// resume reads the checkpoint under its lock, and brings the sinks, the state and the sources to the last epoch that committed.
func (q *Query) resume(ctx context.Context) error {
	for _, step := range []func(context.Context) error{q.readCheckpoint, q.recover, q.restore, q.logStarts} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	q.id, q.pipeline = q.log.Query.ID, q.deployment.Pipeline
	q.pipeline.Seal(q.id)
	q.pipeline.Definition = q.definition(q.id)
	if err := q.recordConsent(ctx); err != nil {
		return err
	}
	if last := q.log.Last; last != nil {
		q.nextEpoch, q.lastSeed, q.lastTime = last.Epoch+1, last.Seed, last.Time
	}
	q.monitor.watch(q.vertices)
	return nil
}

// longestName leaves room in a file name for what sinks add to it.
const longestName = 120

// CheckName reports why a name cannot be that of a pipeline, if it cannot.
func CheckName(name string) error {
	unsafe := func(r rune) bool { return unicode.IsControl(r) || strings.ContainsRune(`/\:*?"<>|`, r) }
	if name == "" || name[0] == '.' || len(name) > longestName || strings.ContainsFunc(name, unsafe) {
		return fault.Script("", "%q cannot name a pipeline", name).
			WithHint("Choose a name that is also a plain file name of at most %d bytes.", longestName)
	}
	return nil
}

func (q *Query) readCheckpoint(ctx context.Context) error {
	log, err := checkpoint.Read(ctx, q.store)
	if err != nil {
		return err
	}
	if q.log = log; log.Query != nil && log.Query.Name != q.Name {
		return fault.Outage("the checkpoint %s was made by another query while this one started", log.Path())
	}
	return q.admitNew()
}

// RequireCheckpoint refuses a folder that has nothing in it.
func RequireCheckpoint(ctx context.Context, store storage.Store) error {
	if entries, err := store.List(ctx, ""); err != nil || len(entries) == 0 {
		return cmp.Or(err, noCheckpoint(store))
	}
	return nil
}

func noCheckpoint(store storage.Store) error {
	return fault.Script("", "there is no checkpoint in %s, and one is required", store.Path("")).
		WithHint("Check the path, or leave out --require-checkpoint to start anew.")
}

func (q *Query) announce() {
	if q.temporary {
		return
	}
	what := "resuming from the checkpoint"
	if q.log.Last == nil {
		what = "starting with a new checkpoint"
	}
	details := []any{"name", q.Name, "checkpoint", q.log.Path(), "batch", q.nextEpoch}
	if q.Continuous {
		details = append(details, "trigger", "continuous:"+q.Interval.String())
	} else if q.Interval > 0 {
		details = append(details, "trigger", q.Interval)
	}
	for _, s := range q.sources {
		if s.table.Info.Seekable {
			details = append(details, s.name, s.position.String())
		}
	}
	q.Log.Info(what, details...)
	if q.Name != q.given.Name && !q.Script.DefaultName {
		q.Log.Warn("the pipeline keeps the name that its checkpoint and markers have", "name", q.Name, "ignored", q.given.Name)
	}
	for _, line := range q.deployment.lines() {
		q.Log.Info(line.String())
	}
}

// end releases everything, and sets the result that Wait returns.
func (q *Query) end(err error) {
	var closing []error
	if q.graph != nil {
		closing = append(closing, q.close())
	}
	if q.lock != nil {
		closing = append(closing, q.lock.Close())
	}
	if q.temporary {
		closing = append(closing, os.RemoveAll(q.Checkpoint))
	}
	q.err = secret.MaskError(cmp.Or(err, errors.Join(closing...)))
	q.abandon(nil)
	close(q.done)
}

// ID returns the id that the query keeps across restarts.
func (q *Query) ID() string { return q.id }

// Status returns what the query is doing now.
func (q *Query) Status() Status {
	status := q.monitor.status()
	status.Name, status.Interval, status.RetentionMargins = q.name, q.Interval, q.retention.margins()
	return status
}

// Stop asks the query to end once the epoch at hand is committed.
func (q *Query) Stop() { q.stop() }

// Wait returns when the query has ended.
func (q *Query) Wait() error {
	<-q.done
	return q.err
}
