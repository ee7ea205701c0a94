package source

import (
	"github.com/mbatch-engine/mbatch/internal/options"
)

// Options is for New.
var Options = options.List{
	{Name: "path", Required: true, Help: "The table's folder, local or on [S3](s3.md)"},
	{Name: "versionAsOf", Type: options.Integer, Otherwise: "the newest", Help: "The version to read"},
	{Name: "static", Type: options.Boolean, Default: "true", Help: "A Delta table cannot be read as a stream."},
}
