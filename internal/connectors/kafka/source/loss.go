package source

import (
	"fmt"

	"github.com/mbatch-engine/mbatch/internal/connectors/kafka/wire"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

// lose stops the query for data that is gone, or only warns of it if failOnDataLoss is false.
func (r *reader) lose(what loss) error {
	if !r.failOnDataLoss {
		r.log.Warn("Kafka data was lost; going on, since failOnDataLoss is false", "loss", what.text)
		return nil
	}
	remedy := "To accept the loss and go on with what is there, set 'failOnDataLoss' to 'false'."
	if what.class == "PARTITIONS_DELETED" {
		remedy += " If this is `mbatch broker`, which forgets its records when it stops, start over: delete the checkpoint and the output."
	}
	return fault.Data("KAFKA_DATA_LOSS."+what.class, "%s", what.text).WithHint("%s", remedy)
}

// loss describes data that is gone, with Spark's subclass of KAFKA_DATA_LOSS.
type loss struct{ class, text string }

func expired(p wire.Partition, from, to int64) loss {
	return loss{"COULD_NOT_READ_OFFSET_RANGE", fmt.Sprintf(
		"offsets %d to %d of partition %s were deleted, by retention or by request, before they were read", from, to-1, p)}
}

func truncated(p wire.Partition, expected, end int64) loss {
	return loss{"PARTITION_OFFSET_CHANGED", fmt.Sprintf(
		"partition %s ends at offset %d, before the expected %d: its log was cut or replaced", p, end, expected)}
}

func diverged(p wire.Partition, at, expected int64) loss {
	return loss{"PARTITION_OFFSET_CHANGED", fmt.Sprintf(
		"the log of partition %s was cut at offset %d, as by an unclean leader election: the records that it had from there to %d are gone, "+
			"and others may have their offsets", p, at, expected-1)}
}

func restored(p wire.Partition, noted, now int32) loss {
	return loss{"PARTITION_OFFSET_CHANGED", fmt.Sprintf(
		"partition %s is at leader epoch %d, and was read at %d: its log was replaced by an older one", p, now, noted)}
}

// vanished says why the offsets of p, taken under the noted identity, no longer hold. It reports false if they do.
func vanished(topics wire.Topics, p wire.Partition, noted int64) (loss, bool) {
	topic, exists := topics[p.Topic]
	switch {
	case !exists:
		return loss{"PARTITIONS_DELETED", fmt.Sprintf("the topic '%s' was deleted, with any records not yet read", p.Topic)}, true
	case replaced(topic, noted) || !topics.Has(p):
		return loss{"PARTITIONS_DELETED", fmt.Sprintf(
			"the topic '%s' was deleted, with any records not yet read, and made again", p.Topic)}, true
	}
	return loss{}, false
}
