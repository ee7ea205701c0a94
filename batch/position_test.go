package batch_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/mbatch-engine/mbatch/batch"
	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/dataframe"
	"github.com/mbatch-engine/mbatch/sinks"
	"github.com/mbatch-engine/mbatch/sources"
)

// earlierFiles is a file source that knows only the first layout of its positions.
type earlierFiles struct{ sources.Files }

func (f earlierFiles) Describe() (connector.SourceInfo, error) {
	info, err := f.Files.Describe()
	info.PositionVersion = 0
	return info, err
}

func TestAPositionOfALaterVersionIsRefused(t *testing.T) {
	files := sources.Files{Path: t.TempDir(), Format: "json"}
	if err := os.WriteFile(filepath.Join(files.Path, "a"), []byte("{\"n\":1}\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	options := batch.Options{Name: "p", Checkpoint: t.TempDir(), UntilDrained: true, Log: quiet}
	run := func(source connector.Source) error {
		q, err := batch.Start(t.Context(), options, dataframe.NewSession().ReadStream(source, "n INT").WriteTo(sinks.Blackhole{}))
		if err != nil {
			return err
		}
		return q.Wait()
	}
	if err := run(files); err != nil {
		t.Fatal(err)
	}
	if err := run(earlierFiles{files}); dataframe.ErrorClassOf(err) != "INVALID_LOG_VERSION" {
		t.Errorf("an earlier source gives %v", err)
	}
	if err := run(files); err != nil {
		t.Errorf("after the refusal: %v", err)
	}
}
