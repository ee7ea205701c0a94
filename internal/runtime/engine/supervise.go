package engine

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/fault/secret"
)

// The pause before a recovery doubles from the first to the longest, until an epoch commits.
const (
	firstPause   = 100 * time.Millisecond
	longestPause = 10 * time.Second
)

// supervise runs the query until it is stopped, drained or fails for good. After an outage that may pass, it drops
// all that is not committed and recovers as after a crash. Only the lock and the sinks' outputs are kept,
// since those know whether another process has taken over meanwhile.
func (q *Query) supervise(ctx context.Context) error {
	for {
		first := q.log.NextEpoch()
		err := q.loop(ctx)
		if !mayPass(err) {
			return q.blameTakeover(ctx, err)
		}
		if q.log.NextEpoch() > first {
			q.pause = 0
		}
		if err = q.recoverFrom(ctx, err); errors.Is(err, errStoppedInOutage) {
			return context.Cause(ctx)
		} else if err != nil {
			return err
		}
	}
}

var errStoppedInOutage = errors.New("the query was stopped during an outage")

// waitOut pauses after an outage.
func (q *Query) waitOut(outage error) error {
	q.pause = min(max(2*q.pause, firstPause), longestPause)
	q.monitor.setOutage(outage)
	q.Log.Warn("cannot go on for now, and nothing is lost", "retryIn", q.pause, "error", describeOutage(outage))
	if sleepUntil(q.stopping, time.Now().Add(q.pause+rand.N(q.pause/4))); q.stopping.Err() != nil {
		q.Log.Warn("stopping during an outage; the next run goes on from the last commit")
		return errors.Join(errStoppedInOutage, outage)
	}
	return nil
}

// recoverFrom starts the query over until that works, or fails for good.
func (q *Query) recoverFrom(ctx context.Context, err error) error {
	for mayPass(err) {
		_ = q.closeInputs() // they are opened anew, and may be down too
		if err := q.waitOut(err); err != nil {
			return err
		}
		err = q.reopen(ctx)
	}
	return err
}

// untilAvailable repeats a step that opens everything, for as long as something that it needs is down.
func (q *Query) untilAvailable(ctx context.Context, open func(context.Context) error) error {
	for {
		err := open(ctx)
		if !mayPass(err) && !fault.IsDown(err) {
			q.monitor.setOutage(nil)
			return err
		}
		if q.graph != nil {
			_ = q.close()
		}
		q.graph = &graph{Job: q.given.withDefaults()}
		if err := q.waitOut(err); err != nil {
			return err
		}
	}
}

// loop runs the query until it is stopped, drained or fails.
func (q *Query) loop(ctx context.Context) (err error) {
	q.startTasks(ctx)
	q.planning, q.interrupt = context.WithCancelCause(q.stopping)
	defer q.interrupt(nil)
	defer q.retention.watch(ctx, q.sources)()
	defer q.watchCheckpoint(ctx, &err)()
	// A commit under way is let finish even after a failure, since it may be the last that works.
	defer func() { err = cmp.Or(q.settle(), err) }()
	defer fault.Recover(&err, "running the query")
	if q.Continuous {
		// Plans that a micro-batch run logged come first, and the windows that a drain leaves open last.
		if err := q.replayBatches(ctx); err != nil {
			return err
		}
		if err := q.flowContinuously(ctx); err != nil {
			return err
		}
	}
	return q.runBatches(ctx)
}

// blameTakeover replaces the error for a file that is gone if a successor has fenced the query, since that one
// removes what the query had staged.
func (q *Query) blameTakeover(ctx context.Context, err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_ = q.closeInputs() // which ends the transactions, as Fence asks
	for _, s := range q.transactionalSinks() {
		if _, fenced := s.transactional().Fence(ctx); errors.Is(fenced, connector.ErrFenced) {
			return fenced
		}
	}
	return err
}

func mayPass(err error) bool { return errors.Is(err, fault.ErrUnavailable) }

func describeOutage(err error) string {
	if known := fault.As(err); known != nil {
		return known.Message()
	}
	return secret.Mask(err.Error())
}

// reopen starts the query over from its checkpoint.
func (q *Query) reopen(ctx context.Context) (err error) {
	defer fault.Recover(&err, "recovering the query")
	g, err := compile(ctx, q.given, q.sharing)
	if err == nil {
		err = g.loadStatics(ctx)
	}
	if err != nil {
		return passing(err)
	}
	g.Name = q.Name
	for i, s := range g.sinks {
		s.output = q.sinks[i].output
	}
	q.incarnation = &incarnation{graph: g, log: q.log, replaying: true}
	if err := q.openSources(ctx); err != nil {
		return passing(err)
	}
	q.retention.measure(ctx, q.sources)
	if err := q.resume(ctx); err != nil {
		return err
	}
	q.monitor.setOutage(nil)
	q.Log.Info("recovered", "batch", q.nextEpoch)
	return nil
}

// passing takes the outage of a source for one that may pass. The source did open when the query started.
func passing(err error) error {
	if fault.KindOf(err) == fault.KindOutage {
		return errors.Join(err, fault.ErrUnavailable)
	}
	return err
}

// watchCheckpoint ends the loop, with *failure, if the checkpoint is deleted while the query waits for data.
func (q *Query) watchCheckpoint(ctx context.Context, failure *error) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	gone, log, flow, interrupt := make(chan error, 1), q.log, q.flow, q.interrupt
	go func() {
		err := log.AwaitDeletion(ctx)
		if gone <- err; err != nil {
			flow.fail(err)
			interrupt(err)
		}
	}()
	return func() {
		cancel()
		if *failure = cmp.Or(<-gone, *failure); errors.Is(*failure, fs.ErrNotExist) {
			*failure = cmp.Or(log.CheckPresent(context.WithoutCancel(ctx)), *failure)
		}
	}
}
