package sink

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors/kafka/connection"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/format"
)

const (
	// maxTopics bounds those that the rows of one sink may name.
	maxTopics = 10_000
	// recheck is how long a topic or a partition counts as missing before Kafka is asked again.
	recheck = time.Minute
	// anyPartition leaves a record's partition to its key.
	anyPartition = -1
)

// route has the places of the columns by which a row chooses, each -1 if there is none.
type route struct{ topic, partition, timestamp int }

func newRoute(c *config, fields []types.Field) (r route, err error) {
	find := func(option, name string, allowed ...*types.Type) (place int) {
		if name == "" || err != nil {
			return -1
		}
		if place, err = placeOf(fields, option, name); err == nil && !slices.ContainsFunc(allowed, fields[place].Type.Equal) {
			err = optionMistake(option, "`%s` is %s", name, fields[place].Type.SQL()).WithHint("CAST it to %s.", allowed[0].SQL())
		}
		return place
	}
	r.topic = find(topicColumnOption, c.topicColumn, types.String)
	r.partition = find(partitionColumnOption, c.partitionColumn, types.Int, types.BigInt)
	r.timestamp = find(timestampColumnOption, c.timestampColumn, types.Timestamp)
	return r, err
}

// checkKey makes sure that a tombstone goes where its key's records went.
func (r route) checkKey(fields []types.Field, key []int, mode connector.OutputMode) error {
	for _, place := range []int{r.topic, r.partition} {
		if mode == connector.Changelog && place >= 0 && !slices.Contains(key, place) {
			return fault.Script("STREAMING_OUTPUT_MODE.UNSUPPORTED_DATASOURCE", "`%s` chooses where a record goes, and a delete has only the key", fields[place].Name).
				WithHint("Add the column to the key.")
		}
	}
	return nil
}

// destination is a topic, with the encodings under its subjects.
type destination struct {
	topic
	key, value format.EncodeRow
	missing    bool
	seen       time.Time
}

// destinations has the topics that were looked up.
type destinations struct {
	byName  sync.Map // the producers read it, and must not wait for a lookup
	lookups sync.Mutex
	count   int
}

func (d *destinations) find(name string) *destination {
	value, _ := d.byName.Load(name)
	found, _ := value.(*destination)
	return found
}

// forget makes the topics be looked up again, while no producer is open.
func (d *destinations) forget() {
	d.lookups.Lock()
	defer d.lookups.Unlock()
	d.byName.Clear()
	d.count = 0
}

// lookUp asks Kafka about a topic, unless that was done since the given time. It returns nil past maxTopics.
func (o *output) lookUp(ctx context.Context, name string, since time.Time) (*destination, error) {
	o.topics.lookups.Lock()
	defer o.topics.lookups.Unlock()
	known := o.topics.find(name)
	if known != nil && known.seen.After(since) || known == nil && o.topics.count == maxTopics {
		return known, nil
	}
	t, err := o.describeTopic(ctx, name, true)
	found := &destination{topic: t, missing: fault.KindOf(err) == fault.KindScript}
	if err == nil {
		found, err = o.bind(ctx, t)
	}
	if err != nil && !found.missing {
		return nil, err
	}
	if found.seen = time.Now(); known == nil {
		o.topics.count++
	}
	o.topics.byName.Store(name, found)
	return found, nil
}

// address gives a record the topic, partition and time of row i, or says why it cannot.
func (w *writer) address(r *kgo.Record, rows *vec.Batch, i int) (to *destination, reason string, err error) {
	o, route := w.output, w.output.layout.route
	chooses := func(place int) bool { return place >= 0 && !rows.Columns[place].IsNull(i) }
	if chooses(route.timestamp) {
		if r.Timestamp = time.UnixMicro(vec.Values[int64](rows.Columns[route.timestamp])[i]); r.Timestamp.Unix() < 0 || r.Timestamp.Year() > 2261 {
			return nil, fmt.Sprintf("column `%s` has a time outside the years 1970 to 2261", o.timestampColumn), nil
		}
	}
	partition, name := int64(anyPartition), o.config.topic
	if chooses(route.partition) {
		if v := rows.Columns[route.partition]; v.Type.Kind == types.KindInt {
			partition = int64(vec.Values[int32](v)[i])
		} else {
			partition = vec.Values[int64](v)[i]
		}
		if partition < 0 {
			return nil, fmt.Sprintf("column `%s` has the partition %d, which is negative", o.partitionColumn, partition), nil
		}
	}
	if chooses(route.topic) {
		name = rows.Columns[route.topic].Text(i)
	} else if name == "" {
		return nil, fmt.Sprintf("column `%s` is NULL, and there is no option 'topic' to stand for it", o.topicColumn), nil
	}
	if to = w.last; to == nil || to.name != name {
		to = o.topics.find(name)
	}
	if to == nil && name != o.config.topic && (!connection.IsTopicName(name) || name == o.markerTopic || strings.HasPrefix(name, connection.MarkerPrefix) || internalTopics[name]) {
		return nil, fmt.Sprintf("'%s' in column `%s` is no topic that rows can go to", format.Excerpt([]byte(name), 80), o.topicColumn), nil
	}
	if to == nil || to.missing || partition >= to.partitions {
		if to, err = o.lookUp(w.ctx, strings.Clone(name), w.doubted(to)); err != nil {
			return nil, "", err
		}
	}
	switch w.last = to; {
	case to == nil:
		return nil, fmt.Sprintf("the rows name more than %d topics, the limit", maxTopics), nil
	case to.missing:
		return nil, fmt.Sprintf("Kafka has no topic '%s'", name), nil
	case partition >= to.partitions:
		return nil, fmt.Sprintf("%s has %d partitions, and so none of the number %d", to.quoted(), to.partitions, partition), nil
	}
	if chooses(route.timestamp) {
		if setting := to.brokenTimeLimit(r.Timestamp); setting != "" {
			return nil, fmt.Sprintf("column `%s` has the time %s, which is further from now than %s allows in its %s",
				o.timestampColumn, r.Timestamp.UTC().Format(time.RFC3339), to.quoted(), setting), nil
		}
	}
	r.Topic, r.Partition = to.name, int32(partition)
	return to, "", nil
}

// A broker refuses a whole batch for one record outside these limits. Since Kafka 4 the second is an hour by default.
const (
	beforeSetting = "message.timestamp.before.max.ms"
	afterSetting  = "message.timestamp.after.max.ms"
)

func timeLimit(settings map[string]string, name string) int64 {
	limit, err := strconv.ParseInt(settings[name], 10, 64)
	if err != nil || settings["message.timestamp.type"] == "LogAppendTime" {
		return math.MaxInt64
	}
	return limit
}

// brokenTimeLimit returns the setting under which the topic would refuse a record's time, or "".
func (t *topic) brokenTimeLimit(at time.Time) string {
	switch ahead := at.UnixMilli() - time.Now().UnixMilli(); {
	case ahead > t.maxAfter:
		return afterSetting
	case -ahead > t.maxBefore:
		return beforeSetting
	}
	return ""
}

var internalTopics = map[string]bool{"__consumer_offsets": true, "__transaction_state": true, "__share_group_state": true}

// doubted returns the time before which what is known of a topic is too old to refuse a row by.
// New partitions are looked for once in a batch. A missing topic takes seconds to tell from one that is being made.
func (t *transaction) doubted(known *destination) time.Time {
	if known != nil && known.missing {
		return time.Now().Add(-recheck)
	}
	return t.began
}

// partitioner is the Java client's, but for a record that names its partition, as each of the marker topic does.
type partitioner struct{ kgo.Partitioner }

func (p partitioner) ForTopic(name string) kgo.TopicPartitioner {
	return topicPartitioner{p.Partitioner.ForTopic(name).(kgo.TopicBackupPartitioner)}
}

type topicPartitioner struct{ kgo.TopicBackupPartitioner }

func (p topicPartitioner) RequiresConsistency(r *kgo.Record) bool {
	return r.Partition != anyPartition || p.TopicBackupPartitioner.RequiresConsistency(r)
}

func (p topicPartitioner) PartitionByBackup(r *kgo.Record, n int, backup kgo.TopicBackupIter) int {
	if r.Partition != anyPartition {
		return int(r.Partition)
	}
	return p.TopicBackupPartitioner.PartitionByBackup(r, n, backup)
}
