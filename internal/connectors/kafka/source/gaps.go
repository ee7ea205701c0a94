package source

import (
	"cmp"
	"context"
	"fmt"

	"github.com/mbatch-engine/mbatch/internal/connectors/kafka/wire"
)

// checkSilence deals with a partition that gave nothing inside a planned range. That is an outage, as when a broker
// waits for tiered storage or a follower lags, unless the rest of the range is shown to be a gap.
func (p *pass) checkSilence(ctx context.Context, c *cursor, answer wire.Fetched) error {
	silent := fmt.Errorf("partition %s gave no records at offset %d", c.name, c.next)
	if answer.End < c.end {
		return p.checkRange(ctx, c, silent)
	}
	if len(answer.Batches) > 0 {
		return silent
	}
	if c.silences++; c.silences == 1 {
		return nil
	}
	if gap, err := p.isGap(ctx, c); !gap {
		return cmp.Or(err, silent)
	}
	c.next = c.end
	return nil
}

// isGap reports whether compaction has left no batch from c to the end of the log, as it could before Kafka 4.0.
// A gap that any batch follows needs no such test, since a fetch returns that batch.
func (p *pass) isGap(ctx context.Context, c *cursor) (bool, error) {
	if compacted, err := p.client.IsCompacted(ctx, c.Topic); !compacted {
		return false, err
	}
	newest, err := p.offsetOf(ctx, c, wire.MaxTimestamp)
	return err == nil && (newest < c.next || newest >= c.end), err
}
