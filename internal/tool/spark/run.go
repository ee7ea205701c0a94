package spark

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/storage"
)

// Runner is who a running job reports to.
type Runner struct {
	RequireCheckpoint bool
	Stdout            io.Writer // for console tables
	Log               *slog.Logger
	// Progress gets each batch's StreamingQueryProgress, with the batch's number and sinks as mbatch has them.
	Progress func(json.RawMessage)
}

// Run submits the job and waits for it. When stop ends it finishes the batch at hand, and when abandon ends it is killed.
func (j *Job) Run(stop, abandon context.Context, r Runner) error {
	if j.Settings["spark.submit.deployMode"] == "cluster" {
		return fault.Script("UNSUPPORTED_FEATURE", "mbatch cannot follow a driver that runs in the cluster").WithHint("Submit what `mbatch export spark` writes.")
	}
	submit, v, err := findSpark(abandon)
	if err != nil || stop.Err() != nil {
		return err
	}
	lock, err := j.takeOver(abandon, r)
	if err != nil {
		return err
	}
	defer lock.Close()
	folder, err := os.MkdirTemp("", "mbatch-spark-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	release, err := holdLeash(abandon, folder)
	if err != nil {
		return err
	}
	defer release()
	defer context.AfterFunc(stop, func() {
		r.Log.Info("stopping after the batch at hand; signal again to abandon it")
		release()
	})()
	command, err := j.command(abandon, submit, v, folder)
	if err != nil {
		return err
	}
	r.Log.Info("starting Spark", "version", v.spark, "name", j.Name)
	return (&follower{Runner: r, stop: stop, release: release, secrets: j.secrets()}).follow(command)
}

const leashFile = "leash"

// holdLeash locks a file that the job waits for. So it stops when that is released, and also when this process dies.
func holdLeash(ctx context.Context, folder string) (release func(), err error) {
	store, err := storage.Open(ctx, folder)
	if err != nil {
		return nil, err
	}
	lock, err := store.Lock(ctx, leashFile)
	return sync.OnceFunc(func() { _ = lock.Close() }), err
}

// command writes the job in a folder, and returns the command that submits it.
func (j *Job) command(ctx context.Context, submit string, v version, folder string) (*exec.Cmd, error) {
	settings := j.submitSettings(v)
	var arguments []string
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		arguments = append(arguments, "--conf", name+"="+settings[name])
	}
	file := filepath.Join(folder, "job.py")
	command := exec.CommandContext(ctx, submit, append(arguments, file)...)
	command.Env = append(os.Environ(), "MBATCH_LEASH="+filepath.Join(folder, leashFile))
	for _, v := range j.environment() {
		if v.option != nil {
			command.Env = append(command.Env, v.name+"="+v.option.Value)
		}
	}
	isolate(command)
	return command, os.WriteFile(file, []byte(j.Python()), 0o600)
}

// secrets returns what hides the script's secrets in Spark's messages.
func (j *Job) secrets() *strings.Replacer {
	var pairs []string
	for _, secret := range gather(j, func(s *step) []string { return s.secrets }) {
		if secret != "" {
			pairs = append(pairs, secret, "(secret)")
		}
	}
	return strings.NewReplacer(pairs...)
}
