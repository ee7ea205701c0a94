package storage

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/options"
)

const (
	leaseVariable = "MBATCH_S3_LEASE"
	defaultLease  = 15 * time.Second
	shortestLease = 100 * time.Millisecond
	// releasePatience bounds the wait for a server that is down. The lease then runs out by itself.
	releasePatience = 3 * time.Second
)

var leaseFormat = Format{Name: "lease", Version: 1}

// leaseRecord is the content of a lock. Every renewal changes it, and with it the object's version.
type leaseRecord struct {
	Holder  string        `json:"holder,omitempty"` // empty once released
	Length  time.Duration `json:"nanoseconds"`
	Renewal int64         `json:"renewal"`
}

// lease is a lock that lasts while it is renewed. Clocks need not agree: a rival waits out the length on its own
// clock from when it saw a renewal, and the holder counts it from before it sent that renewal.
type lease struct {
	store *s3Store
	name  string
	stop  context.CancelFunc

	mutex   sync.Mutex
	record  leaseRecord
	version Version
	until   time.Time
	lost    error
}

func leaseLength() (time.Duration, error) {
	text := os.Getenv(leaseVariable)
	if text == "" {
		return defaultLease, nil
	}
	length, err := options.ParseDuration(text)
	if err != nil || length < shortestLease {
		return 0, fault.Script("INVALID_CONF_VALUE", "%s is %q, and has to be a duration of at least %s", leaseVariable, text, shortestLease).
			WithHint("Write it as in 5s.")
	}
	return length, nil
}

func (s *s3Store) Lock(ctx context.Context, name string) (io.Closer, error) {
	length, err := leaseLength()
	if err != nil {
		return nil, err
	}
	l := &lease{store: s, name: name, record: leaseRecord{Holder: rand.Text(), Length: length}}
	// One renewal does not show that the holder lives: it may have been on its way when that died.
	if err = l.take(ctx); errors.Is(err, ErrConflict) {
		err = l.take(ctx)
	}
	if errors.Is(err, ErrConflict) {
		err = s.failure(ctx, "lock", name, ErrLocked)
	}
	if err != nil {
		return nil, err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.leases = append(s.leases, l)
	ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	go l.keep(ctx, length)
	return l, nil
}

// read also returns a time for which, by the server's clock, the record has at least stood.
func (l *lease) read(ctx context.Context) (record leaseRecord, version Version, age time.Duration, err error) {
	data, info, header, err := l.store.get(ctx, l.name, minio.GetObjectOptions{})
	if errors.Is(err, fs.ErrNotExist) {
		return record, Absent, 0, nil
	}
	if err != nil {
		return record, Absent, 0, err
	}
	if now, err := http.ParseTime(header.Get("Date")); err == nil {
		age = max(0, now.Sub(info.LastModified)-2*time.Second) // both are in whole seconds
	}
	return record, Version(info.ETag), age, leaseFormat.unseal(l.store.Path(l.name), data, &record)
}

// take waits until the lease is released or has run out. It gives ErrConflict if that is renewed or taken first.
func (l *lease) take(ctx context.Context) error {
	record, first, age, err := l.read(ctx)
	l.version = first
	for end := time.Now().Add(record.Length - age); err == nil && record.Holder != "" && time.Now().Before(end); {
		select {
		case <-time.After(min(time.Until(end), record.Length/6)):
		case <-ctx.Done():
		}
		if record, l.version, _, err = l.read(ctx); record.Holder != "" && l.version != first {
			return ErrConflict
		}
	}
	if err != nil {
		return err
	}
	return l.write(ctx)
}

func (l *lease) write(ctx context.Context) error {
	l.record.Renewal++
	data, err := leaseFormat.seal(l.record)
	if err != nil {
		return err
	}
	sent := time.Now()
	version, err := l.store.swap(ctx, l.name, l.version, data)
	if err == nil {
		l.version, l.until = version, sent.Add(l.record.Length)
	}
	return err
}

// rewrite is write for a holder, whose last try may have landed without its knowing.
func (l *lease) rewrite(ctx context.Context, holder string) error {
	for l.lost == nil {
		err := l.write(ctx)
		if !errors.Is(err, ErrConflict) {
			return err
		}
		current, version, _, err := l.read(ctx)
		if err != nil {
			return err
		}
		if current.Holder != holder || version == l.version {
			l.lost = fault.Outage("the lease %s is lost: %w", l.store.Path(l.name), ErrLocked).
				WithClass("CONCURRENT_QUERY").
				WithHint("Another process took it while this one was paused or cut off, or it was deleted. Run only one of them.")
		}
		l.version = version
	}
	return l.lost
}

// renew does nothing while the lease has at least the given time left.
func (l *lease) renew(ctx context.Context, left time.Duration) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.lost != nil || time.Until(l.until) >= left {
		return l.lost
	}
	return l.rewrite(ctx, l.record.Holder)
}

func (l *lease) keep(ctx context.Context, length time.Duration) {
	ticks := time.NewTicker(length / 3)
	defer ticks.Stop()
	for {
		select {
		case <-ticks.C:
			_ = l.renew(ctx, length) // the next write finds out what a failure means
		case <-ctx.Done():
			return
		}
	}
}

// checkLeases goes before each change, so that a process that wakes from a pause leaves its successor's files alone.
func (s *s3Store) checkLeases(ctx context.Context) error {
	s.mutex.Lock()
	leases := slices.Clone(s.leases)
	s.mutex.Unlock()
	for _, l := range leases {
		if err := l.renew(ctx, 0); err != nil {
			return err
		}
	}
	return nil
}

func (l *lease) Close() error {
	l.stop()
	l.store.mutex.Lock()
	l.store.leases = slices.DeleteFunc(l.store.leases, func(other *lease) bool { return other == l })
	l.store.mutex.Unlock()

	ctx, cancel := context.WithTimeout(context.Background(), releasePatience)
	defer cancel()
	l.mutex.Lock()
	defer l.mutex.Unlock()
	holder := l.record.Holder
	l.record.Holder = ""
	_ = l.rewrite(ctx, holder) // one that cannot be released runs out
	l.lost = fs.ErrClosed
	return nil
}
