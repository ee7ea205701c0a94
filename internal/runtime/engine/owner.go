package engine

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/fault/secret"
	"github.com/mbatch-engine/mbatch/internal/state/checkpoint"
	"github.com/mbatch-engine/mbatch/internal/state/deploy"
	"github.com/mbatch-engine/mbatch/internal/storage"
)

// Script is the file that a job comes from. It helps to tell an edit from another pipeline.
type Script struct {
	Path      string // "" for a job that has no file
	Variables map[string]string
	// These say that the user left the pipeline's name, or its checkpoint, to follow from the file's name.
	DefaultName, DefaultCheckpoint bool
}

// scriptRecord returns the script as the checkpoint stores it. The two may move together.
func (q *Query) scriptRecord() (record checkpoint.Script) {
	if q.Script.Path != "" {
		record.Path = storage.Resolve(q.Script.Path)
		if relative, err := filepath.Rel(storage.Resolve(q.Checkpoint), record.Path); err == nil {
			record.Path = filepath.ToSlash(relative)
		}
	}
	record.Named = !q.Script.DefaultName
	if q.Script.DefaultCheckpoint && len(q.Script.Variables) > 0 {
		record.Variables = secret.Digest(q.log.Query.ID, fmt.Sprintf("%q", q.Script.Variables))
	}
	return record
}

// otherScript returns the file that last ran with a checkpoint, if that exists and is not the query's.
func (q *Query) otherScript(log *checkpoint.Log, unrecorded string) string {
	path := log.Query.Script.Path
	if path == "" {
		path = unrecorded
	} else if !filepath.IsAbs(path) {
		path = filepath.Join(storage.Resolve(log.Path()), path)
	}
	other, err := os.Stat(path)
	if own, _ := os.Stat(q.Script.Path); err != nil || os.SameFile(other, own) {
		return ""
	}
	return path
}

// checkOwner refuses a checkpoint that may be another pipeline's.
func (q *Query) checkOwner(context.Context) error {
	const asEdit = "If this is an edit of that pipeline, "
	d, other := q.deployment, q.otherScript(q.log, "")
	readsOther := !slices.ContainsFunc(d.sources.Lines, func(l deploy.Line) bool { return l.Action == deploy.Kept || l.Action == deploy.Migrated })
	var whose, remedy string
	switch {
	case q.log.Last == nil || q.log.Query.Script.Copied:
		return nil
	case other != "" && d.Foreign:
		whose, remedy = other+", which writes elsewhere", "remove that script, or run this one from a `mbatch checkpoint copy`"
	case other != "" && d.Edited && q.Script.DefaultCheckpoint:
		whose, remedy = other+", which has another query", "say so with --checkpoint "+q.Checkpoint
	case q.Script.DefaultCheckpoint && (d.Foreign || readsOther) && q.log.Query.Script.Path != "" && q.scriptRecord().Variables != q.log.Query.Script.Variables:
		whose, remedy = "this script with another --set, and so with other tables", "say so with --checkpoint "+q.Checkpoint
	case q.Script.Path == "" && d.Foreign && !d.KeepsAny():
		whose, remedy = "a query that has no sink and no INSERT in common with this one", "add the new INSERT first, and remove the old one in a second deploy"
	default:
		return nil
	}
	return fault.Script("", "the checkpoint %s was written by %s, so %w", q.log.Path(), whose, deploy.ErrRefused).
		WithHint("If this is another pipeline, give it a --name and a checkpoint of its own. %s%s.", asEdit, remedy)
}

// findUnderFormerName looks beside a default checkpoint that does not exist, for the one of a script that was renamed.
func (q *Query) findUnderFormerName(ctx context.Context) error {
	home := filepath.Dir(q.Checkpoint)
	entries, _ := os.ReadDir(home) // with no such folder there is no such checkpoint
	var found, rivals []string
	for _, entry := range entries {
		path := filepath.Join(home, entry.Name())
		log, err := checkpoint.Inspect(ctx, path)
		if err != nil || log.Last == nil || log.Query.Script.Named || log.Query.Script.Copied {
			continue
		}
		log.Reveal(q.locations.topics())
		other := q.otherScript(log, filepath.Join(filepath.Dir(q.Script.Path), entry.Name()+".sql"))
		sharesSink, isSame := q.resembles(log)
		if other == "" && (sharesSink || isSame) {
			found = append(found, path)
		} else if sharesSink {
			rivals = append(rivals, path)
		}
	}
	switch {
	case !q.Script.DefaultName || len(found)+len(rivals) == 0:
		return nil
	case len(found) != 1:
		former := append(found, rivals...)[0]
		return fault.Script("", "the pipeline with the checkpoint %s reads and writes the same tables as this script, so %w", former, deploy.ErrRefused).
			WithHint("If this is an edit of it, go on with --checkpoint %s. If it is another pipeline that is to add its rows, give it --name %s.", former, q.Name)
	}
	var err error
	if q.store, err = storage.Open(ctx, found[0]); err == nil {
		q.Checkpoint = found[0]
		q.log, err = checkpoint.Peek(ctx, q.store)
	}
	return err
}

// resembles compares the query with a checkpoint that reads one of its sources: whether it writes to one of its
// sinks, and whether it has just its INSERTs, to sinks of the same description.
func (q *Query) resembles(log *checkpoint.Log) (sharesSink, isSame bool) {
	salt, last := log.Query.ID, log.Last
	if !slices.ContainsFunc(q.matchSources(q.graph, log, last).Keys, func(key string) bool { return slices.Contains(last.Pipeline.Sources, key) }) {
		return false, false
	}
	isSame = len(last.Pipeline.Inserts) == len(q.Writes)
	for _, w := range q.writes[:len(q.Writes)] {
		sharesSink = sharesSink || slices.ContainsFunc(last.Staged, func(staged checkpoint.Staged) bool { return w.sink.isSink(salt, staged.Sink) })
		isSame = isSame && slices.ContainsFunc(last.Pipeline.Inserts, func(old *deploy.Insert) bool {
			return old.Sink == w.insert.Sink && (old.Name == w.name || old.Definition.Means(salt, w.insert.Definition))
		})
	}
	return sharesSink, isSame
}
