package source

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors/kafka/wire"
	"github.com/mbatch-engine/mbatch/offsets"
)

// listing is what lies ahead of a Position.
type listing struct {
	spans  []span
	forget []string
	losses []loss
}

// span is what can be read of one partition: the offsets from from up to end.
type span struct {
	wire.Partition
	name      string
	from, end int64
	beyond    int64 // offsets past end that are there, but have not arrived
	latest    int64 // where new records will appear
	written   int64 // where open transactions have written up to, if the ending options may reach that far
	moved     bool  // from is not what the Position says
	finished  bool  // an ending option allows nothing past end
}

func (s *listing) lag() (total int64) {
	for _, span := range s.spans {
		total += span.end - span.from
	}
	return total
}

// listOffsetsAgain checks a loss against fresh topics: what looks like a shortened log may be a new topic.
func (r *reader) listOffsetsAgain(ctx context.Context, request connector.PlanRequest) (*listing, error) {
	r.freshUntil = time.Time{}
	err := r.confirm(ctx, func() bool {
		var s listing
		r.findVanished(&s, request.From)
		return len(s.losses) == 0
	})
	if err != nil {
		return nil, err
	}
	return r.listOffsets(ctx, request)
}

func (r *reader) listOffsets(ctx context.Context, request connector.PlanRequest) (*listing, error) {
	s := &listing{}
	r.findVanished(s, request.From)
	written, err := r.listWritten(ctx)
	if err != nil {
		return nil, err
	}
	latest, err := r.list(ctx, wire.Each(r.partitions, wire.Latest))
	if err != nil {
		return nil, err
	}
	if err := r.findEnds(ctx); err != nil {
		return nil, err
	}
	if request.Drain && r.drainEnds == nil {
		r.drainEnds = latest
	}
	forgotten := make(map[string]bool, len(s.forget))
	for _, name := range s.forget {
		forgotten[name] = true
	}
	for _, p := range r.partitions {
		name := p.String()
		from, known := request.From[name]
		if forgotten[name] {
			from, known = 0, false
		}
		s.spans = append(s.spans, span{Partition: p, name: name, from: from, latest: latest[p], written: written[p], moved: !known})
	}
	if err := r.checkEpochs(ctx, s, request.From); err != nil {
		return nil, err
	}
	if err := r.checkStarts(ctx, s, request.From); err != nil {
		return nil, err
	}
	if err := r.checkEnds(ctx, s); err != nil {
		return nil, err
	}
	for i := range s.spans {
		r.limit(&s.spans[i], request.Drain)
	}
	return s, nil
}

func (r *reader) limit(s *span, drain bool) {
	s.end = s.latest
	if end, ok := r.ends[s.Partition]; ok && end <= s.end {
		s.end, s.finished = end, true
	}
	if drain {
		s.end = min(s.end, r.drainEnds[s.Partition])
	}
	s.end = max(s.end, s.from)
}

// findVanished forgets the partitions of topics that were deleted, whether or not they were made again.
// Those that the options no longer select keep their offsets, in case they are selected again.
func (r *reader) findVanished(s *listing, from offsets.Position) {
	losses := map[string]loss{}
	for name := range from {
		if p, ok := parsePartition(name); ok && r.selection.has(p) {
			if what, gone := vanished(r.topics, p, from[identityNote(p.Topic)]); gone {
				losses[p.Topic] = what
			}
		}
	}
	if len(losses) == 0 {
		return
	}
	for name := range from {
		if p, ok := parsePartition(name); ok && losses[p.Topic] != (loss{}) {
			s.forget = append(s.forget, name, epochNote(name))
		}
	}
	for _, topic := range slices.Sorted(maps.Keys(losses)) {
		s.forget, s.losses = append(s.forget, identityNote(topic)), append(s.losses, losses[topic])
	}
	slices.Sort(s.forget)
}

// checkStarts moves each span past the offsets that its partition no longer has.
func (r *reader) checkStarts(ctx context.Context, s *listing, from offsets.Position) error {
	ask := wire.Offsets{}
	for _, span := range s.spans {
		if end, bounded := r.ends[span.Partition]; span.from < span.latest && (!bounded || span.from < end) {
			ask[span.Partition] = wire.Earliest
		}
	}
	earliest, err := r.list(ctx, ask)
	if err != nil {
		return err
	}
	for i := range s.spans {
		span := &s.spans[i]
		if first := earliest[span.Partition]; first > span.from {
			if !span.moved || !r.newlySelected(span.Topic, from) {
				s.losses = append(s.losses, expired(span.Partition, span.from, first))
			}
			span.from, span.moved = first, true
		}
	}
	return nil
}

// newlySelected reports whether a partition that the Position lacks was added to the options, and not to the
// cluster. The query has then lost nothing, whatever retention took before.
func (r *reader) newlySelected(topic string, from offsets.Position) bool {
	_, known := from[wire.Partition{Topic: topic}.String()]
	return r.selection.assigned != nil || r.selection.pattern == nil && !known
}

// checkEnds moves back each span that starts past the end of its partition.
func (r *reader) checkEnds(ctx context.Context, s *listing) error {
	ask := wire.Offsets{}
	for _, span := range s.spans {
		if span.from > span.latest {
			ask[span.Partition] = wire.Latest
		}
	}
	// Being past the last stable offset only means that a transaction is open.
	written, err := r.client.ListOffsets(ctx, r.topics, wire.ReadUncommitted, ask)
	if err != nil {
		return err
	}
	for i := range s.spans {
		span := &s.spans[i]
		if end, asked := written[span.Partition]; asked && end < span.from {
			s.losses = append(s.losses, truncated(span.Partition, span.from, end))
			span.from, span.moved = span.latest, true
		}
	}
	return nil
}
