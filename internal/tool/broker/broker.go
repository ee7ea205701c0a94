// Package broker runs a Kafka broker inside the process, for trying things. It keeps its records in memory.
package broker

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/mbatch-engine/mbatch/internal/connectors/kafka/connection"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

const (
	maxPartitions = 10_000
	// segmentBytes is small because the broker copies a segment whenever it doubles, and serves nobody meanwhile.
	segmentBytes = 256 << 10
)

// Topic is a topic that a broker starts with.
type Topic struct {
	Name       string
	Partitions int
}

// ParseTopic reads NAME:PARTITIONS, or a bare name for one partition.
func ParseTopic(text string) (Topic, error) {
	name, count, found := strings.Cut(text, ":")
	topic := Topic{name, 1}
	if found {
		topic.Partitions, _ = strconv.Atoi(count)
	}
	if !connection.IsTopicName(name) || topic.Partitions < 1 || topic.Partitions > maxPartitions {
		return Topic{}, fault.Script("INVALID_USAGE", "'%s' is not a topic such as orders:4", text).
			WithHint("A name has letters, digits, '.', '_' and '-', and a topic has 1 to %d partitions.", maxPartitions)
	}
	return topic, nil
}

// Broker is a running broker. A producer that writes to an unknown topic creates it, with one partition.
type Broker struct{ cluster *kfake.Cluster }

// Start listens on an address such as 127.0.0.1:9092. Port 0 picks a free one.
func Start(listen string, topics ...Topic) (*Broker, error) {
	if _, _, err := net.SplitHostPort(listen); err != nil {
		return nil, fault.Script("INVALID_USAGE", "'%s' is not an address such as 127.0.0.1:9092", listen)
	}
	listener, err := net.Listen("tcp", listen)
	if err != nil {
		return nil, fault.Outage("cannot start the broker: %w", err).WithHint("Choose another address.")
	}
	// kfake answers DescribeTopicPartitions, and CreateTopics from version 5, with null lists on which Java's client crashes.
	versions := kversion.Tip()
	versions.SetMaxKeyVersion(kmsg.DescribeTopicPartitions.Int16(), -1)
	versions.SetMaxKeyVersion(kmsg.CreateTopics.Int16(), 4)
	cluster, err := kfake.NewCluster(kfake.MaxVersions(versions), kfake.NumBrokers(1), kfake.AllowAutoTopicCreation(), kfake.DefaultNumPartitions(1),
		kfake.BrokerConfigs(map[string]string{"log.segment.bytes": strconv.Itoa(segmentBytes)}),
		kfake.ListenFn(func(_, _ string) (net.Listener, error) { return listener, nil }))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot start the broker: %w", err), listener.Close())
	}
	for _, topic := range topics {
		if err := cluster.CreateTopic(topic.Name, int32(topic.Partitions), nil); err != nil {
			cluster.Close()
			return nil, fault.Script("INVALID_USAGE", "cannot create the topic '%s': %w", topic.Name, err)
		}
	}
	return &Broker{cluster}, nil
}

// Addr returns the address that the broker listens on.
func (b *Broker) Addr() string { return b.cluster.ListenAddrs()[0] }

// Close stops the broker and drops its records.
func (b *Broker) Close() { b.cluster.Close() }
