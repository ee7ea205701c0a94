//go:build integration

package sinks

import (
	"bufio"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestParquetWithOtherPrograms(t *testing.T) {
	python := os.Getenv("MBATCH_TEST_PYTHON")
	if python == "" {
		t.Fatal("set MBATCH_TEST_PYTHON to a Python with pyspark, duckdb and pyarrow")
	}
	originals, copies := t.TempDir(), t.TempDir()
	var log bytes.Buffer
	script := exec.CommandContext(t.Context(), python, "testdata/readers.py", originals, copies)
	script.Stderr, script.Env = &log, append(os.Environ(), "PYSPARK_PYTHON="+python)
	in, out := must(script.StdinPipe()), must(script.StdoutPipe())
	check(script.Start())
	for lines := bufio.NewScanner(out); lines.Scan() && lines.Text() != "written"; {
		t.Log(lines.Text())
	}
	codecs := map[string]string{"spark_v2": "zstd", "spark_legacy": "lz4", "arrow": "gzip", "duck_v1": "none"}
	for _, folder := range must(os.ReadDir(originals)) {
		sink := Parquet{Path: filepath.Join(copies, folder.Name())}
		if codec, ok := codecs[folder.Name()]; ok {
			sink.Options = map[string]string{"compression": codec}
		}
		if folder.Name() == "partitioned" {
			sink.PartitionBy = []string{"k"}
		}
		schema, rows := readAll(t.Context(), filepath.Join(originals, folder.Name()), "parquet", nil)
		check(commit(t.Context(), must(takeOver(t.Context(), sink, schema)), 0, rows.Record(schema)))
	}
	check(in.Close())
	if err := script.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, &log)
	}
}
