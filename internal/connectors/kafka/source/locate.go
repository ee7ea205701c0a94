package source

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors/kafka/connection"
)

// Locate implements connector.Locator.
func (r *reader) Locate(ctx context.Context) (location connector.Location, err error) {
	for _, p := range r.partitions {
		location.Topics = append(location.Topics, p.Topic)
	}
	if location.Topics = slices.Compact(location.Topics); r.selection.pattern != nil {
		location.Pattern = r.selection.String()
	}
	options, err := r.connection.ClientOptions()
	if err != nil {
		return location, err
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		return location, err
	}
	defer client.Close()
	location.Cluster, err = connection.ClusterID(ctx, client)
	return location, err
}
