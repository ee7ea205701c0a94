package connection

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mbatch-engine/mbatch/internal/fault"
)

// ClusterID returns the id of the cluster that a client talks to, or "" if it has none.
func ClusterID(ctx context.Context, client *kgo.Client) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	metadata, err := kadm.NewClient(client).BrokerMetadata(ctx)
	if err != nil {
		return "", fault.Outage("Kafka is %w: %w", fault.ErrUnavailable, err).WithClass("FAILED_KAFKA")
	}
	return metadata.Cluster, nil
}
