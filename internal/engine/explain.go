package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/plan"
	"github.com/mbatch-engine/mbatch/internal/types"
)

// Explain checks writes without any I/O, and describes their plans, their state and what each sink is promised.
func Explain(writes []Write) (string, error) {
	var text strings.Builder
	for _, w := range writes {
		if err := plan.Check(w.Plan, w.Mode); err != nil {
			return "", w.Locate(err)
		}
		info, err := w.Target.Sink.Describe(types.ArrowSchema(plan.Fields(w.Plan.Columns())), w.Mode)
		if err != nil {
			return "", w.Target.Locate(err)
		}
		root := plan.Optimize(w.Plan)
		fmt.Fprintf(&text, "INSERT INTO %s: %s, in %s mode\n", w.Target.Name, info.Description, w.Mode)
		for line := range strings.Lines(plan.Explain(root, w.Mode)) {
			text.WriteString("  " + strings.TrimSuffix(line, "\n") + "\n")
		}
		fmt.Fprintf(&text, "  Delivery: %s\n", delivery(info, plan.IsStreaming(root)))
		for _, target := range slices.Compact(deadLettersOf(root)) {
			info, err := target.Sink.Describe(types.ArrowSchema(DeadLetterFields), connector.Append)
			if err != nil {
				return "", target.Locate(err)
			}
			fmt.Fprintf(&text, "  Bad records go to %s: %s\n", target.Name, info.Description)
		}
	}
	return text.String(), nil
}

func delivery(info connector.SinkInfo, streaming bool) string {
	switch {
	case streaming && info.Transactional:
		return "exactly once. Each batch's rows and its marker are committed in one transaction."
	case streaming:
		return "at least once. The sink has no transaction, so a batch may come again after a crash."
	case info.Transactional:
		return "all rows or none, each time that the statement runs."
	default:
		return "rows come as they are computed, each time that the statement runs."
	}
}

func deadLettersOf(n plan.Node) (targets []*plan.Target) {
	if scan, ok := n.(*plan.Scan); ok && scan.Table.DeadLetter != nil {
		return []*plan.Target{scan.Table.DeadLetter}
	}
	for _, input := range n.Inputs() {
		targets = append(targets, deadLettersOf(input)...)
	}
	return targets
}
