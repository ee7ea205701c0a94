package stream

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/state/checkpoint"
)

// attempt reads "5x:ab" as attempt x at epoch 5, with the sinks a and b.
func attempt(text string) *checkpoint.Commit {
	if text == "" {
		return nil
	}
	commit := &checkpoint.Commit{Epoch: int64(text[0] - '0'), Attempt: text[1:2]}
	for _, sink := range text[3:] {
		commit.Staged = append(commit.Staged, checkpoint.Staged{Sink: string(sink)})
	}
	return commit
}

func TestDecide(t *testing.T) {
	// A sink is "a=5x" with the marker of attempt x at epoch 5, "a=5x!" with another query's, and "a=" with none.
	for _, c := range []struct{ name, last, prepared, sinks, want string }{
		{"all new", "", "", "a= b=", "go on"},
		{"clean stop", "4w:ab", "", "a=4w b=4w", "go on"},
		{"first epoch not committed", "", "0x:ab", "a= b=", "go on"},
		{"first epoch committed to one", "", "0x:ab", "a=0x b=", "roll x forward to b"},
		{"prepared and not committed", "4w:ab", "5x:ab", "a=4w b=4w", "go on"},
		{"committed to the commit sink", "4w:ab", "5x:ab", "a=5x b=4w", "roll x forward to b"},
		{"committed to all", "4w:ab", "5x:ab", "a=5x b=5x", "roll x forward to"},
		{"one of two attempts", "4w:ab", "5x:ab 5y:ab", "a=5y b=4w", "roll y forward to b"},
		{"the sinks reordered since", "4w:ab", "5x:ab", "b=4w a=5x", "roll x forward to b"},
		{"a sink added since", "4w:a", "5x:a", "c= a=5x", "roll x forward to"},
		{"a sink added in the epoch", "4w:a", "5x:ab", "a=5x b=", "roll x forward to b"},
		{"no transactional sink", "4w:", "5x:", "", "go on"},
		{"a sink added", "4w:a", "", "a=4w b=", "go on"},
		{"a sink removed", "4w:ab", "", "b=4w", "go on"},
		{"a sink back again", "4w:a", "", "a=4w b=2v", "go on"},
		{"a sink moved", "4w:a", "", "b=4w", "go on"},
		{"another sink removed, nothing committed", "4w:ab", "5x:ab", "a=4w", "go on"},
		{"the commit sink removed in doubt", "4w:ab", "5x:ab", "b=4w", "no longer writes to"},
		{"another sink removed after the commit point", "4w:ab", "5x:ab", "a=5x", "no longer writes to"},
		{"the marker deleted", "4w:a", "", "a=", "has no marker"},
		{"the marker deleted in doubt", "4w:ab", "5x:ab", "a=5x b=", "has no marker"},
		{"the sink rolled back", "4w:a", "", "a=3v", "is back at batch 3"},
		{"a new checkpoint", "", "", "a=4w!", "a is ahead"},
		{"a checkpoint with no commit", "", "", "a=4w", "a is ahead"},
		{"an older checkpoint", "4w:a", "", "a=7z", "a is ahead"},
		{"an older checkpoint with an attempt", "4w:a", "5x:a", "a=5y", "a is ahead"},
		{"a copy of the checkpoint wrote this epoch", "4w:a", "", "a=4z", "a is ahead"},
		{"another query's marker", "4w:a", "", "a=4w!", "a is ahead"},
		{"only a later sink committed", "4w:ab", "5x:ab", "a=4w b=5x", "b is ahead"},
	} {
		e := evidence{query: "ours", last: attempt(c.last), markers: map[string]*connector.Marker{}}
		for text := range strings.FieldsSeq(c.prepared) {
			e.prepared = append(e.prepared, attempt(text))
		}
		for text := range strings.FieldsSeq(c.sinks) {
			if e.sinks = append(e.sinks, text[:1]); len(text) > 2 {
				e.markers[text[:1]] = &connector.Marker{Query: "ours" + text[4:], Epoch: int64(text[2] - '0'), Attempt: text[3:4]}
			}
		}
		v, err := decide(e)
		got := "go on"
		switch {
		case err != nil && strings.Contains(err.Error(), c.want):
			got = c.want
		case err != nil:
			got = err.Error()
		case v.ahead != "":
			got = v.ahead + " is ahead"
		case v.committed != nil:
			got = fmt.Sprintf("roll %s forward to", v.committed.Attempt)
			for _, staged := range v.unfinished {
				got += " " + staged.Sink
			}
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
