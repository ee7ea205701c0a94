package sink

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mbatch-engine/mbatch/internal/connectors/kafka/connection"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/format/formats"
	"github.com/mbatch-engine/mbatch/internal/options"
)

const (
	keyOption                = "keyColumns"
	headersOption            = "headersColumn"
	topicColumnOption        = "topicColumn"
	partitionColumnOption    = "partitionColumn"
	timestampColumnOption    = "timestampColumn"
	markerTopicOption        = "markerTopic"
	sizeOption               = "kafka.max.request.size"
	transactionTimeoutOption = "kafka.transaction.timeout.ms"

	minBatchSize = 512 // the least that franz-go takes
)

var (
	codecs = map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
		"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}
)

// config is a sink's options, checked.
type config struct {
	connection connection.Settings
	topic      string // "" if each row names its own
	// name stands for the sink in its markers and its ids: the topic, or without one the marker topic.
	name            string
	compression     kgo.CompressionCodec
	maxSize         int // of a batch of records, or 0 for the topic's own
	deliveryTimeout time.Duration

	exactlyOnce        bool
	markerTopic        string
	idPrefix           string
	transactionTimeout time.Duration

	value, key    format.MessageFormat
	formatGiven   bool
	keyColumns    []string
	keyInValue    bool // the value holds the key's columns too
	headersColumn string

	topicColumn, partitionColumn, timestampColumn string
}

func readConfig(set *options.Set, primaryKey []string) (*config, error) {
	c := &config{
		connection:         connection.Read(set),
		topic:              set.String("topic"),
		compression:        codecs[set.Choice("kafka.compression.type")],
		maxSize:            int(min(set.Int(sizeOption), format.MaxRecordSize)),
		deliveryTimeout:    readMillis(set, "kafka.delivery.timeout.ms"),
		exactlyOnce:        set.Choice("delivery") == "exactly-once",
		idPrefix:           set.String("transactionalIdPrefix"),
		transactionTimeout: readMillis(set, transactionTimeoutOption),
		keyColumns:         options.SplitList(set.String(keyOption)),
		headersColumn:      set.String(headersOption),
		topicColumn:        set.String(topicColumnOption),
		partitionColumn:    set.String(partitionColumnOption),
		timestampColumn:    set.String(timestampColumnOption),
	}
	c.markerTopic = set.StringOr(markerTopicOption, markerTopicOf(cmp.Or(c.topic, "routed")))
	if c.name = cmp.Or(c.topic, c.markerTopic); c.topic != "" {
		checkTopicName(set, "topic", c.topic)
	} else if c.topicColumn == "" {
		set.Fail("topic", "it is required, unless '%s' names a column with each row's topic", topicColumnOption)
	}
	checkTopicName(set, markerTopicOption, c.markerTopic)
	if c.markerTopic == c.topic {
		set.Fail(markerTopicOption, "it must not be the topic that is written")
	}
	_, c.formatGiven = set.Lookup("format")
	c.value, c.key = formats.WriteValues.Read(set, "format"), formats.WriteKeys.Read(set, "keyFormat")
	// A format that goes by position must hold just what the source expects, which leaves out only 'keyColumns'.
	c.keyInValue = c.value.Named || c.value.Positional && len(c.keyColumns) == 0
	if len(c.keyColumns) == 0 {
		c.keyColumns = primaryKey
	} else if len(primaryKey) > 0 && !slices.EqualFunc(c.keyColumns, primaryKey, strings.EqualFold) {
		set.Fail(keyOption, "it differs from the PRIMARY KEY (%s)", strings.Join(primaryKey, ", "))
	}
	if _, given := set.Lookup("keyFormat"); given && len(c.keyColumns) == 0 {
		set.Fail("keyFormat", "it needs '%s', the columns that the key holds", keyOption)
	}
	return c, set.Err()
}

func readMillis(set *options.Set, name string) time.Duration {
	return time.Duration(min(set.Int(name), math.MaxInt32)) * time.Millisecond
}

// target names what is written, in a sentence.
func (c *config) target() string {
	if c.topicColumn != "" {
		return "the topics in column `" + c.topicColumn + "`"
	}
	return topic{name: c.topic}.quoted()
}

func checkTopicName(set *options.Set, option, name string) {
	if !connection.IsTopicName(name) {
		set.Fail(option, "'%s' is not one topic's name, of up to %d letters, digits, '.', '_' and '-'", name, connection.MaxTopicName)
	}
}

func markerTopicOf(topic string) string {
	name := connection.MarkerPrefix + topic
	if len(name) > connection.MaxTopicName {
		return fmt.Sprintf("%s-%08x", name[:connection.MaxTopicName-9], crc32.ChecksumIEEE([]byte(topic)))
	}
	return name
}
