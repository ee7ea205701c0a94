package lookup

import (
	"container/list"
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/fault/backoff"
)

// Spec describes what is asked, and of whom.
type Spec struct {
	connector.LookupOptions
	Name   string
	Lookup connector.Lookup // set before the first row
	Keys   []types.Field
	Result *types.Type // an array of structs
	// EveryRow asks once for each row, whether its key is NULL or has been asked before.
	EveryRow bool
	Log      *slog.Logger
}

// answer is the rows of one key, encoded, once ready is set.
type answer struct {
	ready atomic.Bool
	value []byte

	key     string
	expires time.Time
	cached  *list.Element
	retired bool
}

// requests asks for each key that is neither under way nor cached. Its methods serve one goroutine.
type requests struct {
	*Spec
	known  map[string]*answer
	recent list.List // of the cached answers, the last used first

	keys    *vec.Batch // of the request that is being filled
	waiting []*answer

	slots    chan struct{} // one for each request under way
	progress chan struct{} // has a value when some request has ended since it was last taken
	failure  atomic.Pointer[error]
}

func newRequests(spec *Spec) *requests {
	return &requests{Spec: spec, known: map[string]*answer{}, slots: make(chan struct{}, spec.Concurrency), progress: make(chan struct{}, 1)}
}

// ask returns the answer, which may be yet to come, for a row of the key columns whose encoding is key.
func (r *requests) ask(ctx context.Context, columns *vec.Batch, row int, key []byte, now time.Time) (*answer, error) {
	if known := r.known[string(key)]; known != nil {
		if known.cached == nil {
			return known, nil
		}
		if now.Before(known.expires) {
			r.recent.MoveToFront(known.cached)
			return known, nil
		}
		r.recent.Remove(known.cached)
	}
	fresh := &answer{key: string(key), retired: r.EveryRow}
	if !r.EveryRow {
		r.known[fresh.key] = fresh
	}
	if r.keys == nil {
		r.keys = vec.NewBatch(types.Of(r.Keys))
	}
	r.keys.AppendRange(columns, row, row+1)
	if r.waiting = append(r.waiting, fresh); len(r.waiting) < r.BatchSize {
		return fresh, nil
	}
	return fresh, r.send(ctx)
}

// retire moves an answer that has been used into the cache, or forgets it.
func (r *requests) retire(a *answer) {
	if a.retired {
		return
	}
	a.retired, a.cached = true, r.recent.PushFront(a)
	if r.recent.Len() > r.CacheSize {
		delete(r.known, r.recent.Remove(r.recent.Back()).(*answer).key)
	}
}

// send starts the request that is being filled, once there is room for it.
func (r *requests) send(ctx context.Context) error {
	keys, waiting := r.keys, r.waiting
	if r.keys, r.waiting = nil, nil; keys == nil {
		return nil
	}
	select {
	case r.slots <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if err := r.failure.Load(); err != nil {
		return *err
	}
	go func() {
		if err := r.fetch(ctx, keys, waiting); err != nil {
			r.failure.CompareAndSwap(nil, &err)
		}
		<-r.slots
		select {
		case r.progress <- struct{}{}:
		default:
		}
	}()
	return nil
}

// await returns when some request has ended.
func (r *requests) await(ctx context.Context) error {
	select {
	case <-r.progress:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if err := r.failure.Load(); err != nil {
		return *err
	}
	return nil
}

var retries = backoff.Policy{First: 100 * time.Millisecond, Longest: 10 * time.Second}

func (r *requests) fetch(ctx context.Context, keys *vec.Batch, waiting []*answer) error {
	for try := 1; ; try++ {
		err := r.try(ctx, keys, waiting)
		if kind := fault.KindOf(err); err == nil || kind == fault.KindScript || kind == fault.KindData || ctx.Err() != nil {
			return err
		}
		if try == r.Tries {
			return fault.Outage("a request to %s failed %d times, the last with: %w", r.Name, try, err).WithClass("LOOKUP_FAILED").
				WithHint("Nothing of this batch is committed. Run the query again once it answers, or allow more retries or time.")
		}
		r.Log.Warn("a request failed and will be tried again", "table", r.Name, "error", err)
		if retries.Wait(ctx, try) != nil {
			return context.Cause(ctx)
		}
	}
}

func (r *requests) try(ctx context.Context, keys *vec.Batch, waiting []*answer) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fault.Data("FAILED_EXECUTE_UDF", "%s panicked: %v", r.Name, cause)
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	found, err := r.Lookup.Find(ctx, keys.Record(types.ArrowSchema(r.Keys)))
	if err != nil {
		return err
	}
	if found.Len() != keys.Len {
		return fmt.Errorf("%d answers to %d keys", found.Len(), keys.Len)
	}
	rows, expires := vec.FromArray(found, r.Result), time.Now().Add(r.CacheTTL)
	for row, a := range waiting {
		a.value, a.expires = rows.Encode(nil, row), expires
		a.ready.Store(true)
	}
	return nil
}
