package wire

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

// Isolation says whether records of open and aborted transactions are read.
type Isolation int8

// The isolation levels, with the protocol's numbers.
const (
	ReadUncommitted Isolation = 0
	ReadCommitted   Isolation = 1
)

// What ListOffsets can find besides a time.
const (
	Latest       int64 = -1 // the last stable offset, or the high watermark under ReadUncommitted
	Earliest     int64 = -2
	MaxTimestamp int64 = -3 // the record with the latest time
)

// Offsets holds an offset, or a time, for each of some partitions.
type Offsets map[Partition]int64

// Each returns Offsets with the same value for all the partitions.
func Each(partitions []Partition, value int64) Offsets {
	result := make(Offsets, len(partitions))
	for _, p := range partitions {
		result[p] = value
	}
	return result
}

// ListOffsets returns each partition's first offset at or after its time in milliseconds, or -1 if it has none.
func (c *Client) ListOffsets(ctx context.Context, topics Topics, isolation Isolation, times Offsets) (Offsets, error) {
	groups, err := ByLeader(topics, slices.Collect(maps.Keys(times)), func(p Partition) Partition { return p })
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	var brokers errgroup.Group
	found := make(Offsets, len(times))
	for broker, partitions := range groups {
		brokers.Go(func() error {
			response, _, err := c.call(ctx, broker, listRequest(topics, partitions, isolation, times), 8)
			if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			return collectOffsets(response.(*kmsg.ListOffsetsResponse), found)
		})
	}
	if err := brokers.Wait(); err != nil {
		return nil, err
	}
	for p := range times {
		if _, ok := found[p]; !ok {
			return nil, fmt.Errorf("partition %s: its leader gave no offset", p)
		}
	}
	return found, nil
}

func listRequest(topics Topics, partitions []Partition, isolation Isolation, times Offsets) *kmsg.ListOffsetsRequest {
	byTopic := map[string][]kmsg.ListOffsetsRequestTopicPartition{}
	for _, p := range partitions {
		item := kmsg.NewListOffsetsRequestTopicPartition()
		item.Partition, item.Timestamp, item.CurrentLeaderEpoch = p.Index, times[p], topics.Epoch(p)
		byTopic[p.Topic] = append(byTopic[p.Topic], item)
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.ReplicaID, request.IsolationLevel = -1, int8(isolation)
	for topic, items := range byTopic {
		request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: topic, Partitions: items})
	}
	return request
}

func collectOffsets(response *kmsg.ListOffsetsResponse, found Offsets) error {
	for _, topic := range response.Topics {
		for _, item := range topic.Partitions {
			p := Partition{topic.Topic, item.Partition}
			if err := partitionError(p, item.ErrorCode); err != nil {
				return err
			}
			found[p] = item.Offset
		}
	}
	return nil
}

func partitionError(p Partition, code int16) error {
	if code == 0 {
		return nil
	}
	return fmt.Errorf("partition %s: %w", p, kerr.ErrorForCode(code))
}

// Commit stores a group's offsets without joining it, which a broker allows while the group has no members.
func (c *Client) Commit(ctx context.Context, group string, offsets Offsets) error {
	coordinator, err := c.coordinator(ctx, group)
	if err != nil {
		return err
	}
	byTopic := map[string][]kmsg.OffsetCommitRequestTopicPartition{}
	for p, offset := range offsets {
		item := kmsg.NewOffsetCommitRequestTopicPartition()
		item.Partition, item.Offset = p.Index, offset
		byTopic[p.Topic] = append(byTopic[p.Topic], item)
	}
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group = group
	for topic, items := range byTopic {
		request.Topics = append(request.Topics, kmsg.OffsetCommitRequestTopic{Topic: topic, Partitions: items})
	}
	response, _, err := c.call(ctx, coordinator, request, 8)
	if err != nil {
		return err
	}
	for _, topic := range response.(*kmsg.OffsetCommitResponse).Topics {
		for _, item := range topic.Partitions {
			if item.ErrorCode != 0 && item.ErrorCode != kerr.UnknownTopicOrPartition.Code {
				return partitionError(Partition{topic.Topic, item.Partition}, item.ErrorCode)
			}
		}
	}
	return nil
}

func (c *Client) coordinator(ctx context.Context, group string) (string, error) {
	answer, err := c.askAny(ctx, 3, func() kmsg.Request { return &kmsg.FindCoordinatorRequest{CoordinatorKey: group} })
	if err != nil {
		return "", err
	}
	response := answer.(*kmsg.FindCoordinatorResponse)
	return address(response.Host, response.Port), kerr.ErrorForCode(response.ErrorCode)
}
