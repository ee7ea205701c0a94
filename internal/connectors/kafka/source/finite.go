package source

import (
	"slices"
	"time"

	"github.com/mbatch-engine/mbatch/offsets"
)

// Finished implements connector.Finisher.
func (r *reader) Finished() bool { return r.finished }

// isLast reports whether a step takes every partition to its end. An ending time that had passed when the listing
// began also ends a partition that has no record at or after it, and none that an open transaction holds back.
func (r *reader) isLast(s *listing, step offsets.Step, began time.Time) bool {
	return r.end.option != "" && step.Len() == s.lag() && !slices.ContainsFunc(s.spans, func(s span) bool {
		return !s.finished && (!r.end.byTime || r.end.of(s.Partition) > began.UnixMilli() || s.latest < s.written)
	})
}

// checkBounds refuses to read less than the ending options say, in silence.
func (r *reader) checkBounds(s *listing) error {
	if !r.end.byTime && r.end.each == nil {
		return nil
	}
	for _, span := range s.spans {
		end, known := r.ends[span.Partition]
		switch {
		case known && span.from > end && !span.moved:
			return r.end.mistake("RESOLVED_START_OFFSET_GREATER_THAN_END_OFFSET",
				"partition %s would end at offset %d, but the checkpoint has read it up to %d", span.name, end, span.from).
				WithHint("To read that range again, run it under another --name, or declare the table with 'static' = 'true'.")
		case r.static && known && end > span.latest:
			return r.end.mistake("", "partition %s has offsets up to %d so far, not %d", span.name, span.latest, end).
				WithHint("Wait for them, or end it at -1, which is the latest.")
		case !r.end.byTime && r.end.of(span.Partition) > max(span.latest, span.written) && !r.toldOfWait:
			r.toldOfWait = true
			r.log.Warn("an ending offset lies past the end of its partition, so the table is not complete until more records come",
				"partition", span.name, "endingOffset", end, "latest", span.latest)
		case r.static && r.end.byTime && r.end.of(span.Partition) > time.Now().UnixMilli():
			return r.end.mistake("", "that time has not come, so the table is not complete").
				WithHint("Wait for it, or leave the option out to read what is there.")
		}
	}
	return nil
}
