package wire

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Partition names one partition of a topic.
type Partition struct {
	Topic string
	Index int32
}

func (p Partition) String() string { return p.Topic + ":" + strconv.Itoa(int(p.Index)) }

// Topic is what the cluster says of a topic.
type Topic struct {
	ID       [16]byte // zero before Kafka 2.8
	Internal bool
	Leaders  []string // the address of each partition's leader, or "" while it has none
	Epochs   []int32  // each partition's leader epoch; nil before Kafka 2.4, whose epochs cannot be relied on
	Err      error    // why the rest is not known
}

// Topics holds topics by name. One that does not exist is left out.
type Topics map[string]Topic

// Equal reports whether both have the same topics, partitions, leaders and leader epochs.
func (t Topics) Equal(other Topics) bool {
	return maps.EqualFunc(t, other, func(a, b Topic) bool {
		return a.ID == b.ID && slices.Equal(a.Leaders, b.Leaders) && slices.Equal(a.Epochs, b.Epochs)
	})
}

// Has reports whether p exists.
func (t Topics) Has(p Partition) bool { return int(p.Index) < len(t[p.Topic].Leaders) }

// Leader returns the address of the broker that leads p.
func (t Topics) Leader(p Partition) (string, error) {
	if !t.Has(p) || t[p.Topic].Leaders[p.Index] == "" {
		return "", fmt.Errorf("partition %s: %w", p, kerr.LeaderNotAvailable)
	}
	return t[p.Topic].Leaders[p.Index], nil
}

// ByLeader groups items by the address of the leader of their partition.
func ByLeader[T any](topics Topics, items []T, partition func(T) Partition) (map[string][]T, error) {
	return groupBy(items, func(item T) (string, error) { return topics.Leader(partition(item)) })
}

func groupBy[T any](items []T, brokerOf func(T) (string, error)) (map[string][]T, error) {
	groups := map[string][]T{}
	for _, item := range items {
		broker, err := brokerOf(item)
		if err != nil {
			return nil, err
		}
		groups[broker] = append(groups[broker], item)
	}
	return groups, nil
}

// Metadata describes the named topics, or all for nil. It never creates one.
func (c *Client) Metadata(ctx context.Context, names []string) (Topics, error) {
	answer, err := c.askAny(ctx, 12, func() kmsg.Request {
		request := kmsg.NewPtrMetadataRequest()
		for _, name := range names {
			request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
		}
		return request
	})
	if err != nil {
		return nil, err
	}
	response := answer.(*kmsg.MetadataResponse)
	if len(response.Brokers) == 0 { // a broker that is starting knows no topics either
		return nil, kerr.BrokerNotAvailable
	}
	addresses := map[int32]string{}
	for _, broker := range response.Brokers {
		addresses[broker.NodeID] = address(broker.Host, broker.Port)
	}
	c.mu.Lock()
	c.addresses = addresses
	c.mu.Unlock()

	topics := Topics{}
	for _, t := range response.Topics {
		if t.Topic == nil || t.ErrorCode == kerr.UnknownTopicOrPartition.Code {
			continue
		}
		leaders, epochs := make([]string, len(t.Partitions)), make([]int32, len(t.Partitions))
		for _, p := range t.Partitions {
			if p.Partition >= 0 && int(p.Partition) < len(leaders) {
				leaders[p.Partition], epochs[p.Partition] = addresses[p.Leader], p.LeaderEpoch
			}
		}
		if response.Version < 9 {
			epochs = nil
		}
		topics[*t.Topic] = Topic{t.TopicID, t.IsInternal, leaders, epochs, kerr.ErrorForCode(t.ErrorCode)}
	}
	return topics, nil
}

// IsCompacted reports whether a topic's cleanup.policy has "compact".
func (c *Client) IsCompacted(ctx context.Context, topic string) (bool, error) {
	answer, err := c.askAny(ctx, 4, func() kmsg.Request {
		return &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{
			{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic, ConfigNames: []string{"cleanup.policy"}},
		}}
	})
	if err != nil {
		return false, err
	}
	for _, resource := range answer.(*kmsg.DescribeConfigsResponse).Resources {
		if err := kerr.ErrorForCode(resource.ErrorCode); err != nil { // not wrapped: records may still come without the permission
			return false, fmt.Errorf("topic '%s' gives no records, and it takes DescribeConfigs to see if it is compacted: %s", topic, err.Error())
		}
		for _, config := range resource.Configs {
			if config.Name == "cleanup.policy" && config.Value != nil {
				return strings.Contains(*config.Value, "compact"), nil
			}
		}
	}
	return false, nil
}

func address(host string, port int32) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }

// askAny asks the broker that answered last, or else all at once, so that a silent one costs no time.
func (c *Client) askAny(ctx context.Context, newest int16, request func() kmsg.Request) (kmsg.Response, error) {
	c.mu.Lock()
	favored, brokers := c.favored, slices.AppendSeq(slices.Clone(c.settings.Brokers), maps.Values(c.addresses))
	c.mu.Unlock()
	if favored != "" {
		if response, _, err := c.call(ctx, favored, request(), newest); err == nil {
			return response, nil
		}
	}
	slices.Sort(brokers)
	brokers = slices.Compact(brokers)
	type result struct {
		broker   string
		response kmsg.Response
		err      error
	}
	results := make(chan result, len(brokers))
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, broker := range brokers {
		go func() {
			response, _, err := c.call(ctx, broker, request(), newest)
			results <- result{broker, response, err}
		}()
	}
	var last result
	var failure error
	for range brokers {
		if last = <-results; last.err == nil {
			break
		}
		if failure == nil || refused(last.err) {
			failure = last.err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if last.err != nil {
		c.favored = ""
		return nil, failure
	}
	c.favored = last.broker
	return last.response, nil
}
