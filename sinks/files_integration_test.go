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

func TestAvroWithFastavro(t *testing.T) {
	peer := func(action, folder string) {
		script := exec.CommandContext(t.Context(), os.Getenv("MBATCH_TEST_PYTHON"), "testdata/avro_peer.py", action, folder)
		if log, err := script.CombinedOutput(); err != nil {
			t.Fatalf("MBATCH_TEST_PYTHON, which needs fastavro: %v\n%s", err, log)
		}
	}
	originals := t.TempDir()
	peer("write", originals)
	schema, rows := readAll(t.Context(), originals, "avro", nil)
	for _, codec := range []string{"none", "snappy", "deflate", "zstandard"} {
		sink := Avro{Path: t.TempDir(), Options: map[string]string{"compression": codec}}
		check(commit(t.Context(), must(takeOver(t.Context(), sink, schema)), 0, rows.Record(schema)))
		peer("check", sink.Path)
	}
}
