package sinks

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors/relay"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/format/json"
	"github.com/mbatch-engine/mbatch/internal/format/table"
	"github.com/mbatch-engine/mbatch/internal/options"
)

// Console prints each batch. After a crash, a batch may be printed again.
type Console struct {
	// Format is "table", the default, or "json": a line such as {"batch":0,"op":"insert","row":{...}} for each row.
	Format string
	// Out is where to print. The default is the standard output.
	Out io.Writer
	// Options has any other option of the 'console' connector: "numRows" and "truncate".
	Options map[string]string
}

// The most of a batch that a table shows by default, as in Spark.
const (
	consoleRows  = 20
	consoleWidth = 20
)

// Describe implements connector.Sink.
func (c Console) Describe(schema *arrow.Schema, mode connector.OutputMode) (connector.SinkInfo, error) {
	sink, err := c.sink()
	if err != nil {
		return connector.SinkInfo{}, err
	}
	return sink.Describe(schema, mode)
}

// Open implements connector.Sink.
func (c Console) Open(ctx context.Context, spec connector.WriteSpec) (connector.Output, error) {
	sink, err := c.sink()
	if err != nil {
		return nil, err
	}
	return sink.Open(ctx, spec)
}

func (c Console) sink() (connector.Sink, error) {
	set := options.Merge("the console sink", map[string]string{"format": c.Format}, c.Options)
	asJSON := set.Choice("format", "table", "table", "json") == "json"
	style := table.Style{MaxRows: int(set.Int("numRows", consoleRows, 1))}
	if set.Bool("truncate", true) {
		style.MaxWidth = consoleWidth
	}
	out := sharedWriter{cmp.Or[io.Writer](c.Out, os.Stdout)}
	return relay.Sink{Description: "console", Begin: func(epoch relay.Epoch) format.FileEncoder {
		if asJSON {
			return jsonLines(out, epoch)
		}
		style := style
		style.Title, style.Changelog = fmt.Sprintf("Batch: %d\n", epoch.ID), epoch.Mode == connector.Changelog
		return style.NewEncoder(out, epoch.Fields, epoch.Zone)
	}}, set.Err()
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
