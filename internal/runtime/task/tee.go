package task

import (
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
)

// teeTo returns a builder that pushes each chunk into all outputs.
func teeTo(outputs []builder) builder {
	return func(t *task) operator.Output {
		var all tee
		for _, output := range outputs {
			all = append(all, output(t))
		}
		return all
	}
}

type tee []operator.Output

func (t tee) Push(b *vec.Batch) error {
	for _, out := range t {
		if err := out.Push(b); err != nil {
			return err
		}
	}
	return nil
}
