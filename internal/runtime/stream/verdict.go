package stream

import (
	"fmt"
	"slices"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/state/checkpoint"
	"github.com/mbatch-engine/mbatch/internal/state/deploy"
)

// evidence is all that recovery goes by. The markers were read after their sinks were fenced.
type evidence struct {
	query    string               // the checkpoint's query id, or "" if it is new
	last     *checkpoint.Commit   // the last epoch that is done, or nil
	prepared []*checkpoint.Commit // attempts at the epoch after it
	sinks    []string             // the ids of the script's transactional sinks
	markers  map[string]*connector.Marker
}

// verdict is what recovery does. Any prepared attempt other than committed is discarded.
type verdict struct {
	// committed is the attempt that passed its commit point and is rolled forward, or nil.
	committed *checkpoint.Commit
	// unfinished has the sinks that are still to commit it.
	unfinished []checkpoint.Staged
	// ahead names a sink that has output which the checkpoint knows nothing of. Nothing else is set then.
	ahead string
}

// decide settles the epoch in doubt, if there is one, and checks that the checkpoint and the sinks agree.
func decide(e evidence) (v verdict, err error) {
	for _, attempt := range e.prepared {
		if len(attempt.Staged) == 0 {
			continue // with no transactional sink, the missing done record was the commit point
		}
		commitSink := attempt.Staged[0].Sink
		if !slices.Contains(e.sinks, commitSink) {
			return verdict{}, sinkRemovedInDoubt(commitSink, attempt)
		}
		if e.names(commitSink, attempt) {
			v.committed = attempt
		}
	}
	if v.committed != nil {
		for _, staged := range v.committed.Staged {
			if !slices.Contains(e.sinks, staged.Sink) {
				return verdict{}, sinkRemovedInDoubt(staged.Sink, v.committed)
			}
			if !e.names(staged.Sink, v.committed) {
				v.unfinished = append(v.unfinished, staged)
			}
		}
	}
	for _, sink := range e.sinks {
		marker := e.markers[sink]
		switch {
		case e.names(sink, v.committed), e.names(sink, e.last):
		case marker != nil && (marker.Query != e.query || e.last == nil || marker.Epoch >= e.last.Epoch):
			return verdict{ahead: sink}, nil
		case wroteTo(e.last, sink):
			return verdict{}, sinkBehind(sink, marker, e.last)
		}
		// Otherwise the sink is new to the script, or back in it after some epochs without it.
	}
	return v, nil
}

// names reports whether a sink's marker is that of the given attempt, which may be nil.
func (e evidence) names(sink string, attempt *checkpoint.Commit) bool {
	marker := e.markers[sink]
	if marker == nil || attempt == nil {
		return false
	}
	epoch, id := attempt.Marked()
	return marker.Query == e.query && marker.Epoch == epoch && marker.Attempt == id
}

func wroteTo(commit *checkpoint.Commit, sink string) bool {
	return commit != nil && slices.ContainsFunc(commit.Staged, func(staged checkpoint.Staged) bool { return staged.Sink == sink })
}

func sinkRemovedInDoubt(sink string, attempt *checkpoint.Commit) error {
	return fault.Script("COMMIT_IN_DOUBT", "the last run stopped while it committed batch %d to %s, which the query no longer writes to", attempt.Epoch, sink).
		WithHint("Run once more with that sink, stop cleanly, and then change the sinks.")
}

var errSinkBehind = fmt.Errorf("%w", deploy.ErrRefused)

func sinkBehind(sink string, marker *connector.Marker, last *checkpoint.Commit) error {
	epoch, _ := last.Marked()
	found := "has no marker of this pipeline"
	if marker != nil {
		found = fmt.Sprintf("is back at batch %d", marker.Epoch)
	}
	return fault.Script("DEPLOY_REFUSED.SINK_BEHIND", "the checkpoint committed batch %d to %s, but that %s, so %w", epoch, sink, found, errSinkBehind).
		WithHint("Its output was deleted, moved or rolled back, so going on would leave rows out. " +
			"Put it back; or use a new checkpoint to write everything again; or write to a new place to go on from here.")
}
