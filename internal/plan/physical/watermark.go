package physical

import (
	"time"

	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
)

// ObserveTime passes its input on, and reports the event times that it sees to the write's watermark.
type ObserveTime struct {
	step
	Spec    operator.ObserveSpec
	Delay   time.Duration
	Sources []*Source // the streams that it sees
	// Name stands for the column in the checkpoint. Secret says that it holds a value from the environment.
	Name   string
	Secret bool
}

func (p *planner) watermark(n *logical.Watermark) Node {
	if !logical.IsStreaming(n) {
		return p.plan(n.Input)
	}
	observe := &ObserveTime{Delay: n.Delay, Sources: p.streamsOf(n), Spec: operator.ObserveSpec{
		Column: logical.IndexOf(n.Columns(), n.Column), RecordTime: logical.IndexOf(n.Columns(), n.RecordTime), MaxAhead: n.MaxAhead.Microseconds(),
	}}
	term := p.lineages[0].Column(n, n.Column)
	observe.Name, observe.Secret = p.names.Unique("time of "+observe.Sources[0].Name, term.Text), term.Secret
	observe.step = stepOf(p.plan(n.Input), n)
	return observe
}

// streamsOf returns the streams that n reads.
func (p *planning) streamsOf(n logical.Node) (streams []*Source) {
	for _, table := range logical.Tables(n) {
		if !table.Info.Static {
			streams = append(streams, p.sourceFor(table))
		}
	}
	return streams
}
