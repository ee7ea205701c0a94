package storage

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/fault/crashpoint"
)

// Home is the hidden folder of a table in which mbatch keeps its own files.
const Home = "_mbatch"

// journalName is the one file whose Swap commits a table's replacements, and so puts them in one order.
const journalName = Home + "/.replacement"

var journalFormat = Format{Name: "replacement", Version: 1}

const (
	replaceTries = 50
	// listingPatience is how long a reader waits for a replacement to be finished.
	listingPatience = 3 * time.Second
)

// Replacement deletes files and publishes others in their place. Once it is committed, anyone can finish it.
type Replacement struct {
	Remove  []string `json:"remove,omitempty"`
	Publish []Move   `json:"publish,omitempty"`
}

func (r Replacement) isEmpty() bool { return len(r.Remove) == 0 && len(r.Publish) == 0 }

type journal struct {
	Nonce string `json:"nonce"` // so that no version comes twice
	Replacement
}

func readJournal(ctx context.Context, store Store) (j journal, version Version, err error) {
	if version, err = journalFormat.Get(ctx, store, journalName, &j); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return j, version, err
}

// carryOut removes before it publishes, so that a reader may miss rows but never sees one twice.
func (r Replacement) carryOut(ctx context.Context, store Store) error {
	if err := RemoveForGood(ctx, store, r.Remove...); err != nil {
		return err
	}
	crashpoint.Reach("removed")
	return store.Publish(ctx, r.Publish)
}

// RemoveForGood is Store.Remove for files that no crash may bring back.
func RemoveForGood(ctx context.Context, store Store, names ...string) error {
	if err := store.Remove(ctx, names...); err != nil {
		return err
	}
	// Publish syncs the folder of each move, also of one that it passes over.
	nothing := map[string]Move{}
	for _, name := range names {
		nothing[path.Dir(name)] = Move{From: journalName + ".none", To: name}
	}
	return store.Publish(ctx, slices.Collect(maps.Values(nothing)))
}

// settle finishes what the journal has, and returns its version once it is empty.
func settle(ctx context.Context, store Store) (Version, error) {
	for {
		j, version, err := readJournal(ctx, store)
		if err != nil || j.isEmpty() {
			return version, err
		}
		if err := j.carryOut(ctx, store); err != nil {
			return version, err
		}
		if version, err = journalFormat.Swap(ctx, store, journalName, version, journal{Nonce: rand.Text()}); !errors.Is(err, ErrConflict) {
			return version, err
		}
	}
}

// FinishReplacement finishes one that is committed, if there is one.
func FinishReplacement(ctx context.Context, store Store) error {
	_, err := settle(ctx, store)
	return err
}

// Replace commits and carries out what decide returns. No other replacement comes between decide's look at the files
// and the commit; if one would, decide is asked again.
func Replace(ctx context.Context, store Store, decide func() (Replacement, error)) error {
	for range replaceTries {
		version, err := settle(ctx, store)
		if err != nil {
			return err
		}
		next := journal{Nonce: rand.Text()}
		if next.Replacement, err = decide(); err != nil {
			return err
		}
		if _, err = journalFormat.Swap(ctx, store, journalName, version, next); err == nil {
			return FinishReplacement(ctx, store)
		}
		if !errors.Is(err, ErrConflict) {
			return err
		}
	}
	return fault.Outage("%s is %w: other overwrites or compactions keep coming first", store.Path(""), fault.ErrUnavailable).
		WithClass("CONCURRENT_WRITE")
}

// BetweenReplacements calls list until it has run with no replacement under way, so that it misses no rows.
func BetweenReplacements(ctx context.Context, store Store, list func() error) error {
	for start := time.Now(); time.Since(start) < listingPatience && ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		j, before, err := readJournal(ctx, store)
		if err != nil { // the root is a file, or only the data may be read
			return list()
		}
		if !j.isEmpty() {
			continue
		}
		if err := list(); err != nil {
			return err
		}
		if _, after, err := readJournal(ctx, store); err != nil || after == before {
			return err
		}
	}
	return fault.Outage("%s is in the middle of an overwrite or a compaction, and lacks some rows until that is finished", store.Path("")).
		WithClass("CONCURRENT_WRITE").
		WithHint("Try again. If it was interrupted, run it again, or run 'mbatch compact %s'.", store.Path(""))
}
