package dataframe

import (
	"context"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors/lookup"
	"github.com/mbatch-engine/mbatch/internal/data/gotype"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
)

// MapAsync is Map for a function that waits, as on a network: many calls run at once, each with a timeout, and one that
// fails is tried again. It is Flink's asynchronous I/O. The function is called for every row, so nothing is cached.
func MapAsync[In, Out any](df DataFrame, function func(context.Context, In) (Out, error), options connector.LookupOptions) DataFrame {
	bind := func(input []types.Field) (connector.Lookup, []types.Field, error) {
		call, err := lookup.NewFunction(input, func(ctx context.Context, row In) ([]Out, error) {
			made, err := function(ctx, row)
			return []Out{made}, err
		})
		if err != nil {
			return nil, nil, err
		}
		return call, call.Fields(), nil
	}
	return df.then(func(input unresolved.Relation) (unresolved.Relation, error) {
		return &unresolved.MapAsync{Input: input, Name: gotype.NameOf(function), Options: options, Bind: bind}, nil
	})
}
