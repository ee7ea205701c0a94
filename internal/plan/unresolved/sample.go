package unresolved

import (
	"github.com/mbatch-engine/mbatch/internal/data/types"
)

// Sample keeps each row with the given probability. With a seed, it keeps the rows that Spark does.
func Sample(at At, input Relation, fraction float64, seed ...Expr) Relation {
	draw := &Call{At: at, Name: "rand", Args: seed}
	return &Filter{At: at, Input: input, Condition: &Call{At: at, Name: "<", Args: []Expr{draw, &Constant{At: at, Type: types.Double, Value: fraction}}}}
}
