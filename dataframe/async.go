package dataframe

import (
	"context"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/function/udf"
	"github.com/mbatch-engine/mbatch/internal/plan"
	"github.com/mbatch-engine/mbatch/internal/runtime/lookup"
)

// MapAsync is Map for a function that waits, as on a network: many calls run at once, each with a timeout, and one that
// fails is tried again. It is Flink's asynchronous I/O. The function is called for every row, so nothing is cached.
func MapAsync[In, Out any](df DataFrame, function func(context.Context, In) (Out, error), options connector.LookupOptions) DataFrame {
	return df.then(func(_ plan.Analyzer, r *plan.Relation) (*plan.Relation, error) {
		call, err := lookup.NewFunction(plan.Fields(r.Node.Columns()), func(ctx context.Context, row In) ([]Out, error) {
			made, err := function(ctx, row)
			return []Out{made}, err
		})
		if err != nil {
			return nil, err
		}
		return r.MapAsync(udf.NameOf(function), call, call.Fields(), options), nil
	})
}
