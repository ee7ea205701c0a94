package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/mbatch-engine/mbatch/batch"
	"github.com/mbatch-engine/mbatch/dataframe"
	"github.com/mbatch-engine/mbatch/internal/connectors/relay"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/format/csv"
	"github.com/mbatch-engine/mbatch/internal/format/json"
	"github.com/mbatch-engine/mbatch/internal/format/table"
	"github.com/mbatch-engine/mbatch/internal/frontend/session"
	"github.com/mbatch-engine/mbatch/internal/options"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/plan/physical"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
	"github.com/mbatch-engine/mbatch/internal/runtime/stream"
	"github.com/mbatch-engine/mbatch/internal/runtime/task"
)

// shell runs statements and prints their rows.
type shell struct {
	*app
	format         string
	escapeFormulas bool
	options        batch.Options
}

func (a *app) sqlCommand() *cobra.Command {
	var common sessionFlags
	var stream streamFlags
	var file, text string
	s := &shell{app: a}
	command := &cobra.Command{
		Use:   "sql [-f FILE | -e TEXT]",
		Short: "Run statements and print the rows of each query",
		Long: "Runs statements and prints the rows of each query. Static tables give a final answer.\n" +
			"A stream prints as it goes, until Ctrl-C, and keeps no checkpoint. With neither flag, it prompts.",
		Example: "  mbatch sql -e 'SELECT * FROM parquet.`out` LIMIT 10'\n  mbatch sql -f report.sql --format csv > report.csv",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			s.options, err = stream.options()
			if err = cmp.Or(err, a.configure(common)); err != nil {
				return err
			}
			a.surviveClosedPipes()
			_, interactive := terminalOf(a.stdin)
			switch hasText := command.Flags().Changed("execute"); {
			case hasText && file != "":
				return fault.Script("INVALID_USAGE", "give either -f or -e")
			case hasText:
				a.script = script{text: text}
				a.reportUnusedVariables()
			case file == "" && interactive:
				return s.prompt(command.Context())
			default:
				if err := a.loadScript(cmp.Or(file, "-")); err != nil {
					return err
				}
			}
			return s.runScript(command.Context())
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVarP(&file, "file", "f", "", "run the statements in `FILE`")
	flags.StringVarP(&text, "execute", "e", "", "run the statements in `TEXT`")
	addChoice(flags, &s.format, "format", "table, json (one object for each row) or csv", "table", "json", "csv")
	flags.BoolVar(&s.escapeFormulas, "escape-formulas", true, "in csv, keep a spreadsheet from taking text for a formula")
	stream.add(flags)
	common.addAll(flags)
	return command
}

// runScript runs the loaded script, until it ends or a signal comes.
func (s *shell) runScript(ctx context.Context) error {
	statements, err := s.session.Parse(s.script.text)
	if err != nil {
		return err
	}
	signals := s.watchSignals(ctx)
	defer signals.release()
	for _, statement := range statements {
		if signals.asked.Err() != nil {
			break
		}
		if err := s.runStatement(signals, statement); err != nil {
			return err
		}
	}
	return nil
}

func (s *shell) runStatement(signals interruption, statement unresolved.Statement) error {
	result, err := s.session.Apply(signals.asked, statement)
	if err != nil {
		return err
	}
	write := result.Write
	if rows := result.Rows; rows != nil {
		target := logical.Target{Sink: s.printer(logical.IsStreaming(rows.Node))}
		write = &task.Write{Plan: rows.Node, Target: target, Mode: physical.SuitableMode(rows.Node), Pos: statement.Position()}
	}
	switch {
	case write == nil:
		return nil
	case logical.IsStreaming(write.Plan):
		err := s.stream(signals, s.options, dataframe.Write(session.NewWrite(s.session, *write, nil)))
		if errors.Is(err, stream.ErrNeedsCheckpoint) {
			return fault.As(err).At(statement.Position()).WithHint("Run the script with 'mbatch run', which keeps one.")
		}
		return err
	default:
		return task.RunStatic(signals.asked, s.session.Job(*write))
	}
}

// printer returns the sink that prints one query.
func (s *shell) printer(streaming bool) relay.Sink {
	return relay.Sink{Description: "result", Begin: func(epoch relay.Epoch) format.FileEncoder {
		switch s.format {
		case "json":
			return json.Display.NewFileEncoder(s.stdout, epoch.Fields, epoch.Zone)
		case "csv":
			given := map[string]string{"header": strconv.FormatBool(epoch.ID == 0), "escapeFormulas": strconv.FormatBool(s.escapeFormulas)}
			return csv.ReadStyle(options.New("csv", csv.WriteOptions, given), csv.Display).NewFileEncoder(s.stdout, epoch.Fields, epoch.Zone)
		}
		style := table.Style{}
		if streaming {
			style.Title = fmt.Sprintf("Batch: %d (%s)\n", epoch.ID, epoch.Mode)
		}
		return style.NewEncoder(s.stdout, epoch.Fields, epoch.Zone)
	}}
}
