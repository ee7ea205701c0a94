package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mbatch-engine/mbatch/internal/checkpoint"
)

func (a *app) checkpointCommand() *cobra.Command {
	var format string
	show := &cobra.Command{
		Use:     "show DIR",
		Short:   "Print a checkpoint's query id, last epoch, offsets, watermarks and state sizes",
		Long:    "Prints what a checkpoint holds. It changes nothing, and works while the query runs.",
		Example: "  mbatch checkpoint show .mbatch/pipeline",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := checkChoice("format", format, "text", "json"); err != nil {
				return err
			}
			log, err := checkpoint.Inspect(command.Context(), args[0])
			if err != nil {
				return err
			}
			if format == "json" {
				return json.NewEncoder(a.stdout).Encode(log.Summary())
			}
			_, err = io.WriteString(a.stdout, printableLines(describeCheckpoint(log.Summary())))
			return err
		},
	}
	show.Flags().StringVar(&format, "format", "text", "text or json")
	command := &cobra.Command{Use: "checkpoint", Short: "Look into checkpoints", Args: cobra.NoArgs}
	command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
	command.AddCommand(show)
	return command
}

func describeCheckpoint(s *checkpoint.Summary) string {
	var text strings.Builder
	line := func(label, format string, args ...any) {
		fmt.Fprintf(&text, "%-12s%s\n", label, fmt.Sprintf(format, args...))
	}
	line("Pipeline", "%s", s.Name)
	line("Query id", "%s", s.ID)
	if s.Epoch == nil {
		line("Last epoch", "none yet")
	} else {
		line("Last epoch", "%d, planned at %s", *s.Epoch, s.Time.Format(time.RFC3339))
	}
	if s.InDoubt {
		line("In doubt", "the next epoch was being committed; the next run settles it")
	}
	for _, source := range s.Sources {
		line("Source", "%s: %s", source.Name, source.Description)
		for _, topic := range slices.Sorted(maps.Keys(source.Offsets)) {
			byNumber := func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) }
			for _, partition := range slices.SortedFunc(maps.Keys(source.Offsets[topic]), byNumber) {
				line("", "  %s partition %s: next offset %d", topic, partition, source.Offsets[topic][partition])
			}
		}
		if source.Kind == "file" {
			line("", "  %s files read", grouped(source.Partitions))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Watermarks)) {
		line("Watermark", "%s: %s", name, s.Watermarks[name])
	}
	for _, table := range s.State {
		line("State", "%s: %s entries in %s bytes, by %s", table.Operator, grouped(table.Entries), grouped(table.Bytes), table.Key)
	}
	for _, sink := range s.Sinks {
		line("Sink", "%s", sink)
	}
	return text.String()
}
