package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/mbatch-engine/mbatch/internal/state/checkpoint"
)

func (a *app) checkpointCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "checkpoint",
		Short:   "Look into checkpoints, copy them and roll them back",
		Example: "  mbatch checkpoint show .mbatch/pipeline\n  mbatch checkpoint copy .mbatch/pipeline before-deploy",
		Args:    cobra.NoArgs,
	}
	command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
	yes := command.PersistentFlags().Bool("yes", false, "change a checkpoint without asking")
	command.AddCommand(a.showCommand(), a.historyCommand(), a.copyCommand(), a.rewindCommand(yes), a.setOffsetsCommand(yes))
	return command
}

func (a *app) showCommand() *cobra.Command {
	var format string
	show := &cobra.Command{
		Use:     "show DIR",
		Short:   "Print a checkpoint's query id, last epoch, offsets, watermarks and state sizes",
		Long:    "Prints what a checkpoint holds. It changes nothing, and works while the query runs.",
		Example: "  mbatch checkpoint show .mbatch/pipeline",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			log, err := checkpoint.Inspect(command.Context(), args[0])
			if err != nil {
				return err
			}
			if format == "json" {
				return json.NewEncoder(a.stdout).Encode(log.Summary(log.Last))
			}
			_, err = io.WriteString(a.stdout, printableLines(describeCheckpoint(log.Summary(log.Last))))
			return err
		},
	}
	addChoice(show.Flags(), &format, "format", "text or json", "text", "json")
	return show
}

func (a *app) historyCommand() *cobra.Command {
	var format string
	history := &cobra.Command{
		Use:     "history DIR",
		Short:   "List the epochs that a checkpoint can be rewound to",
		Long:    "Lists the epochs that a checkpoint keeps, oldest first, each as it ended. It changes nothing, and works while the query runs.",
		Example: "  mbatch checkpoint history .mbatch/pipeline",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			log, err := checkpoint.Inspect(command.Context(), args[0])
			if err != nil {
				return err
			}
			commits, err := log.History(command.Context(), checkpoint.LongestRetention)
			if err != nil {
				return err
			}
			if format == "text" {
				return a.say(describeHistory(log, commits))
			}
			for _, commit := range commits {
				err = cmp.Or(err, json.NewEncoder(a.stdout).Encode(log.Summary(commit)))
			}
			return err
		},
	}
	addChoice(history.Flags(), &format, "format", "text, or json for a line like that of show for each epoch", "text", "json")
	return history
}

func describeHistory(log *checkpoint.Log, commits []*checkpoint.Commit) string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprint(columns, "Epoch\tTime\tState entries\tNext to read")
	for _, commit := range commits {
		s, positions := log.Summary(commit), log.Positions(commit)
		var places []string
		for _, source := range s.Sources {
			places = append(places, source.Name+": "+cmp.Or(positions[source.Name].String(), "after "+grouped(source.Partitions)+" files"))
		}
		fmt.Fprintf(columns, "\n%d\t%s\t%s\t%s", commit.Epoch, s.Time.Format(time.RFC3339), grouped(entriesOf(s)), strings.Join(places, "; "))
		if s.Edit != "" {
			fmt.Fprintf(columns, " (%s)", s.Edit)
		}
	}
	columns.Flush()
	return text.String()
}

// byNumber sorts names that end in numbers.
func byNumber(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) }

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
	if s.Edit != "" {
		line("Edited", "%s", s.Edit)
	}
	if s.InDoubt {
		line("In doubt", "the next epoch was being committed; the next run settles it")
	}
	for _, source := range s.Sources {
		line("Source", "%s: %s", source.Name, source.Description)
		for _, topic := range slices.Sorted(maps.Keys(source.Offsets)) {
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
