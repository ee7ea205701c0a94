package sink

import (
	"context"
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/storage"
)

func (o *output) heads(ctx context.Context) ([]head, error) {
	pipelines, err := o.store.List(ctx, storage.Home)
	var heads []head
	for _, pipeline := range pipelines {
		if pipeline.IsFolder && err == nil {
			var h head
			h, _, err = readHead(ctx, o.store, headOf(pipeline.Name))
			heads = append(heads, h)
		}
	}
	return heads, err
}

// Markers implements connector.MarkerReader.
func (o *output) Markers(ctx context.Context) (markers []connector.Marker, err error) {
	heads, err := o.heads(ctx)
	for _, h := range heads {
		if h.Marker != nil {
			markers = append(markers, *h.Marker)
		}
	}
	return markers, err
}

// checkColumnOrder refuses to move a column of files that have only its place to know it by.
func (o *output) checkColumnOrder(ctx context.Context) error {
	heads, err := o.heads(ctx)
	for _, h := range heads {
		for place, name := range h.Columns {
			now := slices.IndexFunc(o.columns, func(own string) bool { return strings.EqualFold(own, name) })
			if now >= 0 && now != place && (place >= len(o.columns) || !strings.EqualFold(o.columns[place], name)) {
				return fault.Script("DATA_SOURCE_TABLE_SCHEMA_MISMATCH", "the CSV files in %s have no header and the columns (%s), so rows of (%s) would put `%s` in another's place",
					o.store.Path(""), strings.Join(h.Columns, ", "), strings.Join(o.columns, ", "), name).
					WithHint("Keep the order, and add new columns at the end; or write to another folder.")
			}
		}
	}
	return err
}
