// Package nexmark generates the persons, auctions and bids of the Nexmark benchmark.
// The three tables are views of one numbered series of events, and an offset is an event's number.
package nexmark

import (
	"context"
	"fmt"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors/generate/counter"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/options"
)

type source struct {
	name   string
	stream counter.Stream
	err    error
}

// New returns the source that set describes.
func New(set *options.Set) connector.Source {
	name := set.Choice("table")
	m := &model{
		seed:        mix(uint64(set.Int("seed"))),
		perSecond:   set.Int("eventsPerSecond"),
		startMillis: options.Parse(set, "startTime", parseTime).UnixMilli(),
	}
	if m.perSecond > counter.Fastest {
		set.Fail("eventsPerSecond", "the most is %d", counter.Fastest)
	}
	t := tables[name]
	stream := counter.Stream{
		Partition: "nexmark:0", PerSecond: m.perSecond, Total: set.IntOr("numEvents", counter.Endless),
		Unpaced: !set.Bool("paced"), PerSplit: vec.ChunkRows / max(t.share, 1) * cycle,
		Fill: func(b *vec.Batch, columns []int, from, to int64, _ counter.Schedule) { t.fill(m, b, columns, from, to) },
	}
	for _, c := range t.columns {
		stream.Fields = append(stream.Fields, c.Field)
	}
	return source{name, stream, set.Err()}
}

func parseTime(text string) (time.Time, error) {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return t, fmt.Errorf("'%s' is not a time such as %s", text, defaultStart)
	}
	return t, nil
}

func (s source) Describe() (connector.SourceInfo, error) {
	return connector.SourceInfo{
		Description: fmt.Sprintf("nexmark[%s]", s.name), Kind: "nexmark", Schema: types.ArrowSchema(s.stream.Fields), Paced: true,
	}, s.err
}

func (s source) Open(_ context.Context, spec connector.ReadSpec) (connector.Reader, error) {
	return s.stream.Open(spec), s.err
}
