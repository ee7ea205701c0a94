// Package console is the sink that prints each batch.
package console

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors"
	"github.com/mbatch-engine/mbatch/internal/connectors/relay"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/format/json"
	"github.com/mbatch-engine/mbatch/internal/format/table"
	"github.com/mbatch-engine/mbatch/internal/options"
)

// Connector is the declaration.
var Connector = &connectors.Connector{
	Name: "console", Can: connectors.Changes,
	Manual: "[Below](connectors.md#small-connectors)",
	Sink: &connectors.Side[connector.Sink]{Title: "the console sink", New: newSink, Options: options.List{
		{
			Name: "format", Default: "table", Choices: []string{"table", "json"},
			Help: "`json` is a line such as `{\"batch\":0,\"op\":\"insert\",\"row\":{…}}` for each row.",
		},
		{Name: "numRows", Type: options.Integer, Default: "20", Least: 1, Help: "The most rows of a batch that a table shows"},
		{Name: "truncate", Type: options.Boolean, Default: "true", Help: "A table shows at most 20 characters of a value"},
	}},
}

// width is the most of a value that a table shows, as in Spark.
const width = 20

func newSink(set *options.Set, t connectors.Table) connector.Sink {
	asJSON, style := set.Choice("format") == "json", table.Style{MaxRows: int(set.Int("numRows"))}
	if set.Bool("truncate") {
		style.MaxWidth = width
	}
	out := sharedWriter{cmp.Or[io.Writer](t.Stdout, os.Stdout)}
	return relay.Sink{Description: "console", Key: t.PrimaryKey, Err: set.Err(), Begin: func(epoch relay.Epoch) format.FileEncoder {
		if asJSON {
			return jsonLines(out, epoch)
		}
		style := style
		style.Title, style.Changelog = fmt.Sprintf("Batch: %d\n", epoch.ID), epoch.Mode == connector.Changelog
		return style.NewEncoder(out, epoch.Fields, epoch.Zone)
	}}
}

func jsonLines(out io.Writer, epoch relay.Epoch) relay.Func {
	writer := json.Display.NewWriter(types.Struct(epoch.Fields...), epoch.Zone)
	var lines []byte
	return func(b *vec.Batch) error {
		op := "insert"
		if b.Deletes {
			op = "delete"
		}
		prefix := fmt.Sprintf(`{"batch":%d,"op":%q,"row":`, epoch.ID, op)
		lines = lines[:0]
		for row := range b.Len {
			lines = append(writer.AppendRow(append(lines, prefix...), b, row), "}\n"...)
		}
		_, err := out.Write(lines)
		return err
	}
}

// printing keeps the lines of two consoles from mixing.
var printing sync.Mutex

type sharedWriter struct{ io.Writer }

func (w sharedWriter) Write(p []byte) (int, error) {
	printing.Lock()
	defer printing.Unlock()
	return w.Writer.Write(p)
}
