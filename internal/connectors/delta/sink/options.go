package sink

import (
	"github.com/mbatch-engine/mbatch/internal/connectors/delta/deltalog"
	filesink "github.com/mbatch-engine/mbatch/internal/connectors/file/sink"
	"github.com/mbatch-engine/mbatch/internal/format/parquet"
	"github.com/mbatch-engine/mbatch/internal/options"
)

// Options is for Describe and Open.
var Options = options.Join(filesink.PlaceOptions, parquet.WriteOptions, deltalog.PropertyOptions, options.List{
	{Name: "mergeSchema", Type: options.Boolean, Default: "false", Help: "Add to the table the columns and struct fields that it lacks"},
	{Name: "autoCompact", Type: options.Boolean, Default: "true", Help: "Merge small files while the query runs"},
	{
		Name: "autoCompact.minNumFiles", Type: options.Integer, Default: "10", Least: 2,
		Help: "How many files of about one size a partition collects before they are merged",
	},
})
