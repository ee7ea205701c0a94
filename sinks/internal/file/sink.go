// Package file is the sink that appends files to a folder, and the writing of data files for sinks like it.
package file

import (
	"context"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/options"
	"github.com/mbatch-engine/mbatch/internal/storage"
)

// Describe is connector.Sink's, for a sink with the given options.
func Describe(set *options.Set, partitionBy []string, schema *arrow.Schema, mode connector.OutputMode) (
	connector.SinkInfo, error,
) {
	root, layout, err := configure(set, partitionBy, schema, mode)
	if err != nil {
		return connector.SinkInfo{}, err
	}
	return connector.SinkInfo{
		Description: layout.format.Name + "[" + root + "]", ID: "file:" + root, Transactional: true, Trigger: time.Minute,
	}, nil
}

// Open is connector.Sink's, for a sink with the given options.
func Open(ctx context.Context, set *options.Set, partitionBy []string, spec connector.WriteSpec) (connector.Output, error) {
	root, layout, err := configure(set, partitionBy, spec.Schema, spec.Mode)
	if err != nil {
		return nil, err
	}
	store, err := storage.Open(ctx, root)
	if err != nil {
		return nil, err
	}
	return newOutput(layout.NewTable(store, spec), spec.Pipeline), nil
}

func configure(set *options.Set, partitionBy []string, schema *arrow.Schema, mode connector.OutputMode) (
	root string, layout *Layout, err error,
) {
	root = cleanPath(set.Required("path"))
	format := formats[set.Choice("format", "parquet", slices.Sorted(maps.Keys(formats))...)](set)
	if layout, err = NewLayout(set, format, partitionBy, schema); err == nil && mode != connector.Append {
		err = fault.Script("STREAMING_OUTPUT_MODE.UNSUPPORTED_DATASOURCE",
			"files take only the append output mode, not %s", mode).
			WithHint("Use append mode, in which an aggregate needs a watermark and a window, or a sink that can change rows.")
	}
	return root, layout, err
}

// cleanPath gives one spelling to the ways of writing a path that differ only in dots and slashes.
func cleanPath(root string) string {
	root = strings.TrimPrefix(root, "file://")
	if scheme, rest, isURL := strings.Cut(root, "://"); isURL {
		return scheme + "://" + path.Clean(rest)
	}
	return filepath.ToSlash(filepath.Clean(root))
}
