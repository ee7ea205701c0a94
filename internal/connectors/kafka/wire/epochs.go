package wire

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// NoEpoch is the leader epoch of a partition whose brokers give none.
const NoEpoch int32 = -1

// Epoch returns the leader epoch of p. Requests carry it, so that a broker which has another refuses them.
func (t Topics) Epoch(p Partition) int32 {
	if epochs := t[p.Topic].Epochs; int(p.Index) < len(epochs) {
		return epochs[p.Index]
	}
	return NoEpoch
}

// EpochEnds returns, for each partition, the offset from which its log holds records of leaders after the given epoch.
// It leaves out a partition whose leader cannot tell.
func (c *Client) EpochEnds(ctx context.Context, topics Topics, epochs map[Partition]int32) (Offsets, error) {
	const consumersVersion = 3 // earlier ones are for brokers
	groups, err := ByLeader(topics, slices.Collect(maps.Keys(epochs)), func(p Partition) Partition { return p })
	if err != nil {
		return nil, err
	}
	ends := Offsets{}
	for broker, partitions := range groups {
		if l, err := c.link(ctx, broker); err == nil && l.versions[kmsg.OffsetForLeaderEpoch.Int16()] < consumersVersion {
			continue
		}
		response, _, err := c.call(ctx, broker, epochRequest(topics, partitions, epochs), 4)
		if err != nil {
			return nil, err
		}
		for _, topic := range response.(*kmsg.OffsetForLeaderEpochResponse).Topics {
			for _, item := range topic.Partitions {
				p := Partition{topic.Topic, item.Partition}
				if err := partitionError(p, item.ErrorCode); err != nil {
					return nil, err
				}
				if item.EndOffset >= 0 && item.LeaderEpoch <= epochs[p] {
					ends[p] = item.EndOffset
				}
			}
		}
	}
	return ends, nil
}

func epochRequest(topics Topics, partitions []Partition, epochs map[Partition]int32) kmsg.Request {
	byTopic := map[string][]kmsg.OffsetForLeaderEpochRequestTopicPartition{}
	for _, p := range partitions {
		byTopic[p.Topic] = append(byTopic[p.Topic], kmsg.OffsetForLeaderEpochRequestTopicPartition{
			Partition: p.Index, CurrentLeaderEpoch: topics.Epoch(p), LeaderEpoch: epochs[p],
		})
	}
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID = -1
	for topic, items := range byTopic {
		request.Topics = append(request.Topics, kmsg.OffsetForLeaderEpochRequestTopic{Topic: topic, Partitions: items})
	}
	return request
}
