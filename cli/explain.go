package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/mbatch-engine/mbatch/batch"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

func (a *app) explainCommand() *cobra.Command {
	var common sessionFlags
	var engine engineFlags
	var options batch.Options
	command := &cobra.Command{
		Use:     "explain FILE.sql",
		Short:   "Check a script without running it, and print its plan, state and guarantee",
		Example: "  mbatch explain pipeline.sql\n  mbatch explain pipeline.sql --checkpoint .mbatch/pipeline",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := cmp.Or(engine.check(command.Flags()), a.configure(common), a.loadScript(args[0])); err != nil {
				return err
			}
			if engine.isSpark() {
				return a.explainOnSpark(command.Context(), engine)
			}
			if options.Checkpoint != "" {
				return a.explainDeploy(command.Context(), args[0], options)
			}
			if options.ResetState != nil || options.RequireCheckpoint {
				return fault.Script("INVALID_USAGE", "--reset-state and --require-checkpoint need --checkpoint")
			}
			statements, err := a.session.Parse(a.script.text)
			if err != nil {
				return err
			}
			a.session.Pretend()
			var all string
			for _, statement := range statements {
				result, err := a.session.Apply(command.Context(), statement)
				if err != nil {
					return err
				}
				if !isQueryOrInsert(statement) {
					continue
				}
				text, err := a.session.Explain(result)
				if err != nil {
					return fault.Locate(err, statement.Position())
				}
				all += text
			}
			_, err = fmt.Fprint(a.stdout, printableLines(cmp.Or(all, "The script has no query.\n")))
			return err
		},
	}
	common.addVariables(command.Flags())
	addCheckpointFlags(command.Flags(), &options, "print what a run would do with the checkpoint in this `DIR`, and exit as it would")
	engine.addEngine(command.Flags())
	return command
}

func (a *app) explainDeploy(ctx context.Context, path string, options batch.Options) error {
	a.nameAfter(path, &options)
	lines, refusal := a.session.PlanDeploy(ctx, a.script.text, pipelineOf(options, true))
	for _, line := range lines {
		if _, err := fmt.Fprintln(a.stdout, printableLines(line.String())); err != nil {
			return err
		}
	}
	return refusal
}
