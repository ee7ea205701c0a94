package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mbatch-engine/mbatch/batch"
	"github.com/mbatch-engine/mbatch/dataframe"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/frontend/session"
	"github.com/mbatch-engine/mbatch/internal/tool/broker"
	"github.com/mbatch-engine/mbatch/internal/tool/demo"
)

func (a *app) demoCommand() *cobra.Command {
	var out string
	var duration time.Duration
	command := &cobra.Command{
		Use:   "demo",
		Short: "Stream generated orders from an embedded broker into Parquet",
		Long: "Starts an embedded Kafka broker, produces orders to it, and sums them up in windows into Parquet files.\n" +
			"It ends by itself. Each run adds its files to the folder.",
		Example: "  mbatch demo\n  mbatch demo --duration 30s --out sales",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if duration <= 0 {
				return fault.Script("INVALID_USAGE", "--duration must be above 0")
			}
			if err := cmp.Or(a.configure(sessionFlags{}), a.streamDemo(command.Context(), out, duration)); err != nil {
				return err
			}
			return a.showDemo(command.Context(), out)
		},
	}
	command.Flags().StringVar(&out, "out", "demo-out", "the `DIR` for the Parquet files")
	command.Flags().DurationVar(&duration, "duration", 10*time.Second, "how long to produce orders")
	return command
}

func (a *app) streamDemo(ctx context.Context, out string, duration time.Duration) error {
	signals := a.watchSignals(ctx)
	defer signals.release()
	running, err := broker.Start("127.0.0.1:0", broker.Topic{Name: demo.Topic, Partitions: demo.Partitions})
	if err != nil {
		return err
	}
	defer running.Close()
	checkpoint, err := os.MkdirTemp("", "mbatch-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(checkpoint)

	a.script = script{text: demo.Pipeline}
	a.session.Configure(func(settings *session.Settings) {
		settings.Variables = map[string]string{"brokers": running.Addr(), "out": out}
	})
	fmt.Fprintf(a.stdout, "Producing orders to an embedded Kafka broker for %v, and running:\n\n%s\n", duration, demo.Pipeline)
	writes, err := (*dataframe.Session)(a.session).Exec(ctx, demo.Pipeline)
	if err != nil {
		return err
	}
	start, progress := time.Now(), &reporter{app: a}
	// Each run has a new broker, and so is a pipeline of its own beside those that wrote to the folder before.
	query, err := batch.Start(signals.abandoned, batch.Options{
		Name: filepath.Base(checkpoint), Checkpoint: checkpoint, Trigger: batch.Every(time.Second), OnProgress: progress.observe,
	}, writes...)
	if err != nil {
		return err
	}
	producing, stopProducing := context.WithTimeout(signals.asked, duration)
	defer stopProducing()
	go func() {
		_ = query.Wait() // Stop has its result
		stopProducing()
	}()
	if err := cmp.Or(demo.Produce(producing, running.Addr()), query.ProcessAllAvailable(signals.abandoned), query.Stop()); err != nil {
		return err
	}
	progress.summarize(time.Since(start))
	return nil
}

func (a *app) showDemo(ctx context.Context, out string) error {
	fmt.Fprintf(a.stdout, "\nWhat the Parquet files in %s hold:\n\n", out)
	a.script = script{text: demo.Report}
	if err := (&shell{app: a, format: "table"}).runScript(ctx); err != nil {
		return err
	}
	query := "SELECT * FROM parquet.`" + strings.ReplaceAll(out, "`", "``") + "` ORDER BY revenue DESC LIMIT 10"
	_, err := fmt.Fprintf(a.stdout, `
Try next (in a clone of the repository, mbatch is: go run ./cmd/mbatch):
  mbatch sql -e '%s'
  mbatch broker --topic orders:4        a broker to produce to with any Kafka client
  mbatch explain examples/orders.sql    a pipeline's plan, state and guarantee
  mbatch run examples/orders.sql        that pipeline, on that broker
`, strings.ReplaceAll(query, "'", `'\''`))
	return err
}
