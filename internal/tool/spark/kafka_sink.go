package spark

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/data/types"
)

// longestTopic is the longest name of a topic for which that of its marker topic is plain.
const longestTopic = 249 - len("_mbatch-")

func (d *declaration) kafkaSink(s *sink) string {
	settings := d.kafkaConnection()
	d.use("kafka_sink")
	d.pass(settings, "topic", "kafka.max.request.size")
	settings.set("kafka.compression.type", d.choice("kafka.compression.type", "none"))
	d.without("kafka.delivery.timeout.ms", "its producer gives up after two minutes")
	code := pyCall("KafkaSink", settings.String(), d.record(s).String())
	markerTopic, prefix, topic := d.take("markerTopic"), d.text("transactionalIdPrefix", "mbatch"), d.take("topic")
	d.skip("delivery", "headersColumn", "kafka.transaction.timeout.ms", "avroSchema", "keyAvroSchema")
	if !s.info.Transactional {
		return code
	}
	s.weaker = "Spark's Kafka sink has no transactions, so a failed task or batch repeats records."
	if !d.job.AllowAtLeastOnce {
		d.refuse(d.Pos, "on Spark %s gets each record at least once, and not exactly once", d.Name).
			WithHint("To accept that a failure may repeat records, add --allow-at-least-once.")
	}
	d.use("kafka_marker")
	if markerTopic != nil {
		return pyCall("KafkaMarker", d.value(markerTopic), pyString(prefix), code)
	}
	if len(topic.Value) > longestTopic {
		d.refuse(topic.Pos, "a job needs 'markerTopic' for so long a topic's name")
	}
	return pyCall("KafkaMarker", `"_mbatch-" + `+d.value(topic), pyString(prefix), code)
}

// record returns the Python for the key, the value and the headers of a record.
func (d *declaration) record(s *sink) dict {
	record, fields := dict{}, s.fields
	if at := types.IndexOf(fields, d.text("headersColumn", "")); at >= 0 {
		headers := d.name(fields[at].Name)
		if fields[at].Type.Kind == types.KindMap {
			headers = "map_entries(" + headers + ")"
		}
		record["headers"] = pyCall("F.expr", pyString("CAST("+headers+" AS ARRAY<STRUCT<key: STRING, value: BINARY>>)"))
		fields = slices.Delete(slices.Clone(fields), at, at+1)
	}
	format, named := d.choice("format", "json"), d.text("keyColumns", "")
	keys, values := d.keyAndValue(fields, cmp.Or(named, strings.Join(s.key(), ",")))
	if format == "json" || format == "csv" && named == "" || len(values) == 0 {
		values = fields
	}
	if record["value"] = d.encode(format, values); len(keys) > 0 {
		record["key"] = d.encode(d.choice("keyFormat", format), keys)
	}
	return record
}

func (d *declaration) encode(format string, fields []types.Field) string {
	names := pyStrings(mapped(types.Names(fields), types.QuoteName))
	switch format {
	case "raw":
		return pyCall("F.col", names[0])
	case "json", "csv":
		return pyCall("F.to_"+format, pyCall("F.struct", names...), d.textWriter(format).String())
	default:
		d.refuse(d.place("format"), "Spark cannot write %s to Kafka as mbatch does, with a schema registry", format)
		return ""
	}
}
