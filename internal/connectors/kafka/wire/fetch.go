package wire

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/mbatch-engine/mbatch/internal/connectors/kafka/records"
)

// LongestPoll is how long a broker may hold a fetch that finds no records.
const LongestPoll = 500 * time.Millisecond

// Want is one partition of a fetch.
type Want struct {
	Partition
	Offset   int64
	MaxBytes int
}

// Fetched is the answer to a Want.
type Fetched struct {
	Answered bool // a broker that throttles a client leaves partitions out
	Moved    bool // the next fetch is to go to another broker
	Err      error
	End      int64  // the offset up to which the partition can be read at the fetch's isolation level
	Batches  []byte // the last may be cut short
	Aborted  []records.Aborted
}

// Fetch reads from partitions that have one ReadReplica, and returns an answer for each, pointing into the buffer.
// The broker serves them in order, and only the first with records may exceed the limits, by one batch.
func (c *Client) Fetch(ctx context.Context, broker string, topics Topics, isolation Isolation, wants []Want, maxBytes int,
) ([]Fetched, *Buffer, error) {
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel, request.MinBytes, request.MaxBytes = int8(isolation), 1, int32(maxBytes)
	request.MaxWaitMillis = int32(LongestPoll.Milliseconds())
	// From version 13 topics go by id, so that a topic made again under the same name is never read by mistake.
	newest := int16(13)
	names := map[[16]byte]string{}
	places := make(map[Partition]int, len(wants))
	for i, want := range wants {
		if i == 0 || want.Topic != wants[i-1].Topic {
			id := topics[want.Topic].ID
			if id == [16]byte{} {
				newest = 12
			}
			names[id] = want.Topic
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: want.Topic, TopicID: id})
		}
		item := kmsg.NewFetchRequestTopicPartition()
		item.Partition, item.FetchOffset, item.PartitionMaxBytes = want.Index, want.Offset, int32(want.MaxBytes)
		item.CurrentLeaderEpoch = topics.Epoch(want.Partition)
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, item)
		places[want.Partition] = i
	}
	answer, buffer, err := c.call(ctx, broker, request, newest)
	if err != nil {
		if ctx.Err() == nil {
			c.ForgetReplicas()
		}
		return nil, nil, err
	}
	response := answer.(*kmsg.FetchResponse)
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		return nil, nil, err
	}
	result := make([]Fetched, len(wants))
	for _, topic := range response.Topics {
		if topic.Topic == "" {
			topic.Topic = names[topic.TopicID]
		}
		for i := range topic.Partitions {
			p := Partition{topic.Topic, topic.Partitions[i].Partition}
			if place, ok := places[p]; ok {
				result[place] = fetched(p, &topic.Partitions[i], isolation)
				c.route(topics, p, broker, topic.Partitions[i].PreferredReadReplica, &result[place])
			}
		}
	}
	return result, buffer, nil
}

func fetched(p Partition, item *kmsg.FetchResponseTopicPartition, isolation Isolation) Fetched {
	f := Fetched{Answered: true, Err: partitionError(p, item.ErrorCode), End: item.HighWatermark, Batches: item.RecordBatches}
	if isolation == ReadCommitted {
		f.End = item.LastStableOffset
		for _, aborted := range item.AbortedTransactions {
			f.Aborted = append(f.Aborted, records.Aborted{Producer: aborted.ProducerID, First: aborted.FirstOffset})
		}
	}
	return f
}
