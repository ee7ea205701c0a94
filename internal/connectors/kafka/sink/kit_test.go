package sink

import (
	"context"
	"maps"
	"strconv"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/connector/sinktest"
	"github.com/mbatch-engine/mbatch/internal/options"
)

type optionsSink map[string]string

func (s optionsSink) Describe(schema *arrow.Schema, mode connector.OutputMode) (connector.SinkInfo, error) {
	return Describe(options.New("the kafka sink", Options, s), nil, schema, mode)
}

func (s optionsSink) Open(ctx context.Context, spec connector.WriteSpec) (connector.Output, error) {
	return Open(ctx, options.New("the kafka sink", Options, s), nil, spec)
}

func TestKit(t *testing.T) {
	sinktest.Run(t, func(t *testing.T) sinktest.Fixture {
		r := newHarness(t, 2, nil)
		sink := maps.Clone(r.options)
		sink["format"], sink["keyColumns"] = "csv", "id"
		return sinktest.Fixture{Sink: optionsSink(sink), Read: func(context.Context) (ids []int64, _ error) {
			for _, record := range r.recordsUpTo(r.stableEnds()) {
				ids = append(ids, must(strconv.ParseInt(string(record.Value), 10, 64)))
			}
			return ids, nil
		}}
	})
}
