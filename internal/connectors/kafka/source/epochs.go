package source

import (
	"context"

	"github.com/mbatch-engine/mbatch/internal/connectors/kafka/wire"
	"github.com/mbatch-engine/mbatch/offsets"
)

// A Position notes the leader epoch under which each offset was planned, and so does every step. A later leader
// knows where its log parts from that leader's, which shows a log that was cut, even after it has grown again.
//
// The note also holds a remainder of its offset, so that it lapses when a user or another program sets the offset.
const (
	remainderBits = 22 // with an epoch's 31, the 53 that JSON readers keep exactly
	modulus       = 4194301
)

func epochNote(partition string) string { return offsets.NotePrefix + "epoch:" + partition }

func encodeEpoch(epoch int32, offset int64) int64 {
	return int64(epoch)<<remainderBits | offset%modulus
}

// notedEpoch returns the leader epoch that notes have for an offset of a partition, or wire.NoEpoch.
func notedEpoch(notes offsets.Position, partition string, offset int64) int32 {
	note, ok := notes[epochNote(partition)]
	if epoch := int32(note >> remainderBits); ok && note == encodeEpoch(epoch, offset) {
		return epoch
	}
	return wire.NoEpoch
}

// plannedOffset is an offset, with the leader epoch under which the log reached it.
type plannedOffset struct {
	offset int64
	epoch  int32
}

// epochEnd is where the present leader's log parts from that of an earlier epoch, or -1 if it cannot tell.
type epochEnd struct {
	epoch  int32
	offset int64
}

// cut is a log that no longer holds what it held. It is the same up to offset.
type cut struct {
	offset int64
	loss
}

// findCuts returns the partitions whose logs were cut below the given offsets.
func (r *reader) findCuts(ctx context.Context, planned map[wire.Partition]plannedOffset) (map[wire.Partition]cut, error) {
	ask := map[wire.Partition]int32{}
	for p, at := range planned {
		known, asked := r.epochEnds[p]
		if at.epoch != wire.NoEpoch && at.epoch < r.topics.Epoch(p) && (!asked || known.epoch != at.epoch) {
			ask[p] = at.epoch
		}
	}
	ends, err := r.client.EpochEnds(ctx, r.topics, ask)
	if err != nil {
		return nil, err
	}
	for p, epoch := range ask {
		end, told := ends[p]
		if !told {
			end = -1
		}
		r.epochEnds[p] = epochEnd{epoch, end}
	}
	cuts := map[wire.Partition]cut{}
	for p, at := range planned {
		switch now, end := r.topics.Epoch(p), r.epochEnds[p].offset; {
		case at.epoch == wire.NoEpoch || now == wire.NoEpoch || at.epoch == now:
		case at.epoch > now:
			cuts[p] = cut{at.offset, restored(p, at.epoch, now)}
		case 0 <= end && end < at.offset:
			cuts[p] = cut{end, diverged(p, end, at.offset)}
		}
	}
	return cuts, nil
}

// checkEpochs moves back each span whose log was cut below its start.
func (r *reader) checkEpochs(ctx context.Context, s *listing, from offsets.Position) error {
	planned := map[wire.Partition]plannedOffset{}
	for _, span := range s.spans {
		if epoch := notedEpoch(from, span.name, span.from); !span.moved && epoch != r.topics.Epoch(span.Partition) {
			planned[span.Partition] = plannedOffset{span.from, epoch}
		}
	}
	cuts, err := r.findCuts(ctx, planned)
	for i := range s.spans {
		if c, ok := cuts[s.spans[i].Partition]; ok {
			s.losses, s.spans[i].from, s.spans[i].moved = append(s.losses, c.loss), c.offset, true
		}
	}
	return err
}

// dropCut shortens the ranges whose logs were cut since they were planned. The next plan goes back to the cut.
func (p *pass) dropCut(ctx context.Context, cursors []*cursor) error {
	planned := map[wire.Partition]plannedOffset{}
	for _, c := range cursors {
		if !c.done() && c.epoch != p.topics.Epoch(c.Partition) {
			planned[c.Partition] = plannedOffset{c.end, c.epoch}
		}
	}
	cuts, err := p.findCuts(ctx, planned)
	if err != nil {
		return err
	}
	for _, c := range cursors {
		if cut, ok := cuts[c.Partition]; ok {
			if err := p.lose(cut.loss); err != nil {
				return err
			}
			c.end, c.epoch = cut.offset, wire.NoEpoch
		}
	}
	return nil
}
