package source

import (
	"context"
	"time"

	"github.com/mbatch-engine/mbatch/internal/connectors/kafka/wire"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/fault/backoff"
)

// listWritten returns the high watermarks, which lie past the latest offsets while a transaction is open.
// It returns nil unless the ending options can reach that far. Call it before listing the latest offsets.
func (r *reader) listWritten(ctx context.Context) (wire.Offsets, error) {
	if r.isolation == wire.ReadUncommitted || !r.end.byTime && r.end.each == nil {
		return nil, nil
	}
	return r.client.ListOffsets(ctx, r.topics, wire.ReadUncommitted, wire.Each(r.partitions, wire.Latest))
}

// awaitTransactions waits until no open transaction hides records before the ends. A query that reads only what
// is there at its start would otherwise end without them.
func (r *reader) awaitTransactions(ctx context.Context) error {
	began, told := time.Now(), false
	written, err := r.listWritten(ctx)
	if err != nil || written == nil {
		return err
	}
	if err := r.findEnds(ctx); err != nil {
		return err
	}
	for p := range written {
		if end, known := r.ends[p]; known {
			written[p] = min(written[p], end)
		} else if r.end.of(p) > began.UnixMilli() {
			delete(written, p)
		}
	}
	for {
		latest, err := r.list(ctx, wire.Each(r.partitions, wire.Latest))
		if err != nil {
			return err
		}
		held, found := r.firstHeld(latest, written)
		switch waited := time.Since(began); {
		case !found:
			return nil
		case waited > r.connection.RequestTimeout:
			return fault.Outage("a transaction that is open at offset %d of partition %s holds back records before '%s'",
				latest[held], held, r.end.option).
				WithClass("KAFKA_OPEN_TRANSACTION").
				WithHint("Run the query again when its producer has ended it, or raise 'kafka.request.timeout.ms' to wait longer.")
		case waited > time.Second && !told:
			told = true
			r.log.Warn("waiting for an open transaction that holds back records before the end", "partition", held.String(), "offset", latest[held])
		}
		if err := backoff.Sleep(ctx, tailPause); err != nil {
			return err
		}
	}
}

func (r *reader) firstHeld(latest, needed wire.Offsets) (wire.Partition, bool) {
	for _, p := range r.partitions {
		if latest[p] < needed[p] {
			return p, true
		}
	}
	return wire.Partition{}, false
}
