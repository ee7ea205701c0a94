package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/options"
	"github.com/mbatch-engine/mbatch/sinks"
)

func (a *app) compactCommand() *cobra.Command {
	var compaction sinks.Compaction
	var size, idle string
	command := &cobra.Command{
		Use:   "compact DIR",
		Short: "Merge the small files of a file sink's folder or a Delta table",
		Long: "Merges small files. It is safe to interrupt, and to run beside the table's writers.\n\n" +
			"In a Delta table, readers see no change. In a plain folder only closed partitions are merged, and their small files\n" +
			"are deleted just before the merged one appears: another program that reads at that moment misses their rows or fails\n" +
			"on a missing file, but sees no row twice. A stream that reads the folder takes the merged file for a new one.",
		Example: "  mbatch compact out\n  mbatch compact s3://lake/orders --target-file-size 256MiB",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) (err error) {
			if compaction.TargetFileSize, err = options.ParseSize(size); err != nil {
				return fault.Script("INVALID_USAGE", "--target-file-size: %w", err)
			}
			if compaction.Idle, err = options.ParseDuration(idle); err != nil {
				return fault.Script("INVALID_USAGE", "--idle: %w", err)
			}
			compaction.Path, compaction.Idle = args[0], max(compaction.Idle, time.Nanosecond)
			signals := a.watchSignals(command.Context())
			defer signals.release()
			done, err := compaction.Run(signals.asked)
			if err == nil || done.Before > 0 {
				a.printCompacted(done)
			}
			if err != nil && signals.asked.Err() != nil {
				a.log.Warn("stopped; run it again to go on")
				return nil
			}
			return err
		},
	}
	flags := command.Flags()
	flags.StringVar(&size, "target-file-size", "128MiB", "the `SIZE` that merged files stay below; files under half of it are small")
	flags.StringVar(&idle, "idle", "1h", "while a pipeline runs, the `TIME` with no new file after which a partition is closed")
	flags.BoolVar(&compaction.All, "all", false, "merge the files of open partitions too")
	return command
}

func (a *app) printCompacted(done sinks.Compacted) {
	if done.Before == 0 {
		fmt.Fprintln(a.stdout, "No files were merged.")
	} else {
		fmt.Fprintf(a.stdout, "Merged %d files into %d.\n", done.Before, done.After)
	}
	if done.Open > 0 {
		fmt.Fprintf(a.stdout, "Open partitions left alone: %d. To merge them too, add --all.\n", done.Open)
	}
	if done.Unmergeable > 0 {
		fmt.Fprintf(a.stdout, "Small files left alone: %d. Only Parquet and JSON files are merged.\n", done.Unmergeable)
	}
	if done.Deleted > 0 {
		fmt.Fprintf(a.stdout, "Replaced files deleted, being past the table's retention: %d.\n", done.Deleted)
	}
}
