package task

import (
	"fmt"
	"strings"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/plan/physical"
)

// Explain checks a job without any I/O, and describes their plans, their state and what each sink is promised.
func Explain(job Job) (string, error) {
	var text strings.Builder
	for _, w := range job.Writes {
		if err := physical.Check(w.Plan, w.Mode); err != nil {
			return "", w.Locate(err)
		}
		info, err := w.Target.Describe(logical.Fields(w.Plan.Columns()), w.Mode)
		if err != nil {
			return "", err
		}
		query := physical.Query(w.Plan, w.Mode)
		query.Sink, query.DeadLetter = info, w.Target.DeadLetter
		root := query.Optimized
		if w.Target.Overwrite == nil {
			fmt.Fprintf(&text, "INSERT INTO %s: %s, in %s mode\n", w.Target.Name, info.Description, w.Mode)
		} else {
			fmt.Fprintf(&text, "INSERT OVERWRITE %s: %s, replacing the partitions that get rows, or all if it has none\n", w.Target.Name, info.Description)
		}
		for line := range strings.Lines(physical.Explain(query, job.settings())) {
			text.WriteString("  " + strings.TrimSuffix(line, "\n") + "\n")
		}
		if len(info.Key) > 0 {
			fmt.Fprintf(&text, "  Each batch's changes are netted by (%s).\n", strings.Join(info.Key, ", "))
		}
		fmt.Fprintf(&text, "  Delivery: %s\n", delivery(info, logical.IsStreaming(root)))
		if target := w.Target.DeadLetter; target != nil {
			if _, err := target.Describe(deadLetterFields, connector.Append); err != nil {
				return "", err
			}
			fmt.Fprintf(&text, "  Rows that fail, or that the sink refuses, go to %s.\n", target.Name)
		}
		for _, table := range logical.Tables(root) {
			if target := table.DeadLetter; target != nil {
				if _, err := target.Describe(deadLetterFields, connector.Append); err != nil {
					return "", err
				}
				fmt.Fprintf(&text, "  Bad records of %s go to %s.\n", table.Name, target.Name)
			}
			if target := table.LateRows; target != nil {
				fmt.Fprintf(&text, "  Late rows of %s go to %s.\n", table.Name, target.Name)
			}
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
