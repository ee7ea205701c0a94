package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mbatch-engine/mbatch/batch"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/options"
	"github.com/mbatch-engine/mbatch/internal/runtime/stream"
	"github.com/mbatch-engine/mbatch/internal/tool/spark"
)

// engineFlags choose what runs a script.
type engineFlags struct {
	engine, master   string
	settings         []string
	allowAtLeastOnce bool
}

// The flags that mean something only on Spark, and those that do on both engines. Spark refuses all others.
var (
	sparkFlags  = []string{"master", "conf", "allow-at-least-once"}
	sharedFlags = []string{"engine", "set", "trigger", "until-drained", "name", "checkpoint", "require-checkpoint", "progress", "log-format"}
)

func (f *engineFlags) addConsent(flags *pflag.FlagSet) {
	flags.BoolVar(&f.allowAtLeastOnce, "allow-at-least-once", false, "accept that on Spark a Kafka sink may repeat records after a failure")
}

func (f *engineFlags) addEngine(flags *pflag.FlagSet) {
	addChoice(flags, &f.engine, "engine", "what runs the script: mbatch or spark", "mbatch", "spark")
	f.addConsent(flags)
}

func (f *engineFlags) addAll(flags *pflag.FlagSet) {
	f.addEngine(flags)
	flags.StringVar(&f.master, "master", "", "Spark's master `URL` (default: Spark's own, which is local[*] unless configured)")
	flags.StringArrayVar(&f.settings, "conf", nil, "a setting for spark-submit, as `NAME=VALUE`; may be repeated")
}

func (f *engineFlags) isSpark() bool { return f.engine == "spark" }

// check refuses a flag that the engine would ignore.
func (f *engineFlags) check(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		switch onlySpark := slices.Contains(sparkFlags, flag.Name); {
		case err != nil:
		case onlySpark && !f.isSpark():
			err = fault.Script("INVALID_USAGE", "--%s is for Spark", flag.Name).WithHint("Add --engine spark.")
		case f.isSpark() && !onlySpark && !slices.Contains(sharedFlags, flag.Name):
			err = fault.Script("INVALID_USAGE", "Spark has no --%s", flag.Name).WithHint("Leave it out. Spark's own settings go in --conf NAME=VALUE.")
		}
	})
	return err
}

// sparkOptions returns what the flags say of the loaded script's job. The trigger has been checked as mbatch's.
func (a *app) sparkOptions(run batch.Options, trigger string, f engineFlags) (o spark.Options, err error) {
	o = spark.Options{
		Script: a.script.name, Name: run.Name, Checkpoint: run.Checkpoint, Interval: stream.SinksInterval,
		Drain: run.UntilDrained || run.Trigger == batch.AvailableNow(), AllowAtLeastOnce: f.allowAtLeastOnce, Settings: map[string]string{},
	}
	if trigger != "" && run.Trigger != batch.AvailableNow() {
		if o.Interval, err = options.ParseDuration(trigger); err != nil {
			return o, fault.Script("UNSUPPORTED_FEATURE", "a job for Spark has no trigger '%s'", trigger).
				WithHint("Spark's continuous mode cannot commit with a marker. Use --trigger 0.")
		}
	}
	for _, setting := range f.settings {
		name, value, ok := strings.Cut(setting, "=")
		if !ok || name == "" {
			return o, fault.Script("INVALID_USAGE", "--conf takes NAME=VALUE") // the text may be a password, so it is not repeated
		}
		o.Settings[name] = value
	}
	if f.master != "" {
		o.Settings["spark.master"] = f.master
	}
	return o, stream.CheckName(o.Name)
}

// sparkJob translates the loaded script. It shows all that Spark cannot do, of which the last is the error.
func (a *app) sparkJob(ctx context.Context, run batch.Options, trigger string, f engineFlags) (*spark.Job, error) {
	o, err := a.sparkOptions(run, trigger, f)
	if err != nil {
		return nil, err
	}
	job, err := spark.Translate(ctx, a.session, a.script.text, o)
	if err != nil {
		return nil, err
	}
	if refusals := job.Refusals(); len(refusals) > 0 {
		for _, refusal := range refusals[:len(refusals)-1] {
			a.printError(refusal)
		}
		return nil, refusals[len(refusals)-1]
	}
	for _, difference := range job.Differences() {
		a.log.Warn(difference.Message(), "line", difference.Pos.Line)
	}
	return job, nil
}

func (a *app) runOnSpark(signals interruption, run batch.Options, trigger string, f engineFlags, progress *reporter) error {
	job, err := a.sparkJob(signals.asked, run, trigger, f)
	if err != nil {
		return err
	}
	start := time.Now()
	err = job.Run(signals.asked, signals.abandoned, spark.Runner{
		RequireCheckpoint: run.RequireCheckpoint, Stdout: a.stdout, Log: a.log,
		Progress: func(line json.RawMessage) {
			var p batch.Progress
			if err := json.Unmarshal(line, &p); err != nil {
				a.log.Warn("cannot read Spark's progress", "error", err)
				return
			}
			progress.observe(p)
		},
	})
	if err != nil && errors.Is(context.Cause(signals.abandoned), errAbandoned) {
		a.log.Warn("abandoned the batch at hand; the next run starts with it")
		return nil
	} else if err == nil {
		progress.summarize(time.Since(start))
	}
	return err
}

func (a *app) explainOnSpark(ctx context.Context, f engineFlags) error {
	job, err := spark.Translate(ctx, a.session, a.script.text, spark.Options{Script: a.script.name, AllowAtLeastOnce: f.allowAtLeastOnce})
	if err != nil {
		return err
	}
	if _, err = fmt.Fprint(a.stdout, printableLines(job.Explain())); err == nil && len(job.Refusals()) > 0 {
		return fault.Script("UNSUPPORTED_FEATURE.SPARK_EXPORT", "Spark cannot run %s as it is", a.script.name)
	}
	return err
}

func (a *app) exportCommand() *cobra.Command {
	var common sessionFlags
	var stream streamFlags
	var consent engineFlags
	var out string
	command := &cobra.Command{
		Use:     "export spark FILE.sql",
		Short:   "Write a script as a PySpark job",
		Long:    "Writes a script as one PySpark file, for a cluster that you submit to yourself. It holds no secret.",
		Example: "  mbatch export spark pipeline.sql --checkpoint s3://lake/checkpoints/orders --out job.py",
		Args:    cobra.ExactArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			if args[0] != "spark" {
				return fault.Script("INVALID_USAGE", "mbatch exports to spark, not to '%s'", args[0]).WithHint("Write: mbatch export spark FILE.sql")
			}
			run, err := stream.options()
			if err = cmp.Or(err, a.configure(common), a.loadScript(args[1])); err != nil {
				return err
			}
			a.nameAfter(args[1], &run)
			job, err := a.sparkJob(command.Context(), run, stream.trigger, consent)
			if err != nil {
				return err
			}
			for _, variable := range job.Needs() {
				a.log.Info("the job's driver needs the environment variable " + variable)
			}
			if out == "" {
				_, err = fmt.Fprint(a.stdout, job.Python())
			} else if err = os.WriteFile(out, []byte(job.Python()), 0o666); err != nil {
				return fault.Script("INVALID_USAGE", "--out: %w", err)
			}
			return err
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&out, "out", "", "the `FILE` to write (default: the standard output)")
	flags.StringVar(&stream.trigger, "trigger", "", "available-now, a duration such as 5s, or 0 for as soon as there is data (default: as for run)")
	flags.StringVar(&stream.Name, "name", "", "the pipeline's name in its sinks' markers (default: the script's file name)")
	flags.StringVar(&stream.Checkpoint, "checkpoint", "", "a `DIR` or s3:// URL that the whole cluster can reach (default: .mbatch/<name>)")
	common.addVariables(flags)
	consent.addConsent(flags)
	return command
}
