package source

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors/kafka/records"
	"github.com/mbatch-engine/mbatch/internal/connectors/kafka/wire"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

// A split ends with the batch that takes it to one of these sizes.
const (
	splitRows  = vec.ChunkRows * 3 / 4
	splitBytes = 1 << 20
)

// split is some batches of one partition, of which it reads the offsets from from up to to.
type split struct {
	workers   []*rowBuilder
	partition wire.Partition
	name      string
	from, to  int64
	batches   []records.Batch
	release   func() // nil if the batches are not in a shared buffer
}

// share calls release once all the splits are decoded.
func share(splits []*split, release func()) {
	if len(splits) == 0 {
		release()
	}
	var decoded atomic.Int64
	total := int64(len(splits))
	finish := func() {
		if decoded.Add(1) == total {
			release()
		}
	}
	for _, s := range splits {
		s.release = finish
	}
}

func (s *split) Partition() string { return s.name }

func (s *split) Decode(ctx context.Context, worker int, out connector.Collector) error {
	if s.release != nil {
		defer s.release()
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	b := s.workers[worker]
	b.begin(ctx, s, out)
	for _, batch := range s.batches {
		b.logAppendTime = batch.LogAppendTime()
		for b.decoder.Open(batch); b.decoder.Next(&b.record) && b.record.Offset < s.to; {
			if b.record.Offset < s.from {
				continue
			}
			if err := b.add(); err != nil {
				return err
			}
		}
		if err := b.decodeWaiting(); err != nil { // before their bytes are reused
			return err
		}
		if err := b.decoder.Err(); err != nil {
			return unreadable(s.name, batch.Base(), err)
		}
	}
	return b.flush()
}

// unreadable reports a batch whose records cannot be told apart, so that no parse mode gets past it.
func unreadable(partition string, offset int64, cause error) error {
	hint := "If the broker's copy is damaged, go on after that batch with `mbatch checkpoint set-offsets`, " +
		"or start a new query after it with 'startingOffsets'."
	if errors.Is(cause, records.ErrOldFormat) {
		hint = "Copy those messages to a new topic; or go on after them with `mbatch checkpoint set-offsets`, " +
			"or start a new query after them with 'startingOffsets'."
	}
	return fault.Data("MALFORMED_RECORD_IN_PARSING", "cannot read the batch at offset %d of Kafka partition %s: %w", offset, partition, cause).
		WithHint("%s", hint)
}
