package cli

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// recordings is absolute, since a script runs in a folder of its own.
var recordings, _ = filepath.Abs("testdata/debezium")

// events RECORDING... writes what Debezium sent to wrapped.json, and the same without the schema envelope to bare.json.
func events(ts *testscript.TestScript, _ bool, args []string) {
	var wrapped, bare []byte
	for _, name := range args {
		packed, err := gzip.NewReader(strings.NewReader(ts.ReadFile(filepath.Join(recordings, name+".json.gz"))))
		ts.Check(err)
		lines, err := io.ReadAll(packed)
		ts.Check(err)
		wrapped = append(wrapped, lines...)
	}
	for line := range bytes.Lines(wrapped) {
		var envelope struct{ Payload json.RawMessage }
		ts.Check(json.Unmarshal(line, &envelope))
		bare = append(append(bare, envelope.Payload...), '\n')
	}
	ts.Check(os.WriteFile(ts.MkAbs("wrapped.json"), wrapped, 0o666))
	ts.Check(os.WriteFile(ts.MkAbs("bare.json"), bare, 0o666))
}

// [!] table FILE COLUMNS [OPTIONS] prints, as JSON in order of their key id, the rows that a file's change events add up to.
func tableOfEvents(ts *testscript.TestScript, fails bool, args []string) {
	options := ""
	if len(args) > 2 {
		options = ", " + strings.ReplaceAll(args[2], `"`, "'")
	}
	err := ts.Exec("mbatch", "sql", "--format", "json", "-e", "CREATE TABLE t (id INT, "+args[1]+", PRIMARY KEY (id) NOT ENFORCED) WITH ('connector' = 'file', "+
		"'path' = '"+args[0]+".json', 'format' = 'debezium-json', 'static' = 'true'"+options+"); SELECT * FROM t ORDER BY id")
	if fails != (err != nil) {
		ts.Fatalf("the query ended with %v", err)
	}
}
