package source

import (
	"bytes"
	"math"
	"unicode/utf8"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

// metadataColumn is a column of Spark's Kafka source, and how it gets a value from a builder's record.
type metadataColumn struct {
	types.Field
	append func(*vec.Vector, *rowBuilder)
}

var headersType = types.Array(types.Struct(
	types.Field{Name: "key", Type: types.String}, types.Field{Name: "value", Type: types.Binary}))

var metadataColumns = []metadataColumn{
	metadataOf("key", types.Binary, func(v *vec.Vector, b *rowBuilder) { appendNullable(v, b.record.Key) }),
	metadataOf("value", types.Binary, func(v *vec.Vector, b *rowBuilder) { appendNullable(v, b.record.Value) }),
	metadataOf("topic", types.String, func(v *vec.Vector, b *rowBuilder) { v.AppendText(b.split.partition.Topic) }),
	metadataOf("partition", types.Int, func(v *vec.Vector, b *rowBuilder) { vec.Append(v, b.split.partition.Index) }),
	metadataOf("offset", types.BigInt, func(v *vec.Vector, b *rowBuilder) { vec.Append(v, b.record.Offset) }),
	metadataOf("timestamp", types.Timestamp, appendTimestamp),
	metadataOf("timestampType", types.Int, appendTimestampType),
	metadataOf("headers", headersType, appendHeaders),
}

func metadataOf(name string, t *types.Type, appendValue func(*vec.Vector, *rowBuilder)) metadataColumn {
	return metadataColumn{types.Field{Name: name, Type: t}, appendValue}
}

func appendNullable(v *vec.Vector, value []byte) {
	if value == nil {
		v.AppendNull()
	} else {
		v.AppendBytes(value)
	}
}

// appendTimestamp gives NULL for a time that microseconds cannot hold, as when a producer wrote nanoseconds.
func appendTimestamp(v *vec.Vector, b *rowBuilder) {
	const limit = math.MaxInt64 / 1000
	if millis := b.record.Timestamp; millis > limit || millis < -limit {
		v.AppendNull()
	} else {
		vec.Append(v, millis*1000)
	}
}

func appendTimestampType(v *vec.Vector, b *rowBuilder) {
	var kind int32
	if b.logAppendTime {
		kind = 1
	}
	vec.Append(v, kind)
}

// appendHeaders gives NULL for a record with no headers, as Spark does.
func appendHeaders(v *vec.Vector, b *rowBuilder) {
	headers := v.Children[0]
	before := headers.Len
	for key, value := range b.record.Headers() {
		if !utf8.Valid(key) {
			key = bytes.ToValidUTF8(key, []byte(string(utf8.RuneError)))
		}
		headers.Children[0].AppendBytes(key)
		appendNullable(headers.Children[1], value)
		headers.EndNested()
	}
	if headers.Len == before {
		v.AppendNull()
	} else {
		v.EndNested()
	}
}
