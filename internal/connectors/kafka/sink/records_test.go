package sink

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/hamba/avro/v2"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/frontend/sql"
	"github.com/mbatch-engine/mbatch/internal/options"
)

func TestKeysGoWhereTheJavaClientSendsThem(t *testing.T) {
	// By Kafka 4.1's BuiltInPartitioner.partitionForKey, with 7 partitions.
	want := map[string]int32{``: 2, `a`: 5, `ab`: 0, `abc`: 4, `abcd`: 5, `order-12345`: 3, `größe`: 4, `{"id":1}`: 3}
	r := newHarness(t, 7, nil)
	e := r.begin(r.takeOver(-1), 0)
	for key := range want {
		check(e.write(false, key, "v"))
	}
	check(e.commit())
	got := map[string]int32{}
	for _, record := range r.records() {
		got[string(record.Key)] = record.Partition
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestNullAndEmptyStayApart(t *testing.T) {
	r := newHarness(t, 1, nil)
	r.columns("k STRING, h ARRAY<STRUCT<key: STRING, value: STRING>>, v STRING")
	r.set(headersOption, "h")
	r.mode = connector.Changelog
	e := r.begin(r.takeOver(-1), 0)
	check(e.write(false, "", nil, "", nil, []any{}, nil, "a", []any{[]any{"x", ""}, []any{"x", nil}, []any{"y", "1"}}, "v"))
	check(e.write(true, "a", []any{[]any{"why", "gone"}}, "v"))
	check(e.commit())
	r.holds("=", "-=-", "a=v x: x:- y:1", "a=- why:gone")
}

func TestRowsThatTheTopicWouldRefuseAreNamed(t *testing.T) {
	r := newHarness(t, 1, map[string]*string{"max.message.bytes": new("2000"), "cleanup.policy": new("compact")})
	r.columns("k STRING, v STRING, h ARRAY<STRUCT<key: STRING, value: STRING>>")
	r.set(headersOption, "h")
	e := r.begin(r.takeOver(-1), 0)
	largest := strings.Repeat("x", 2000-framing-1)
	refused, _ := errors.AsType[connector.Refused](e.write(false,
		"a", largest, nil, "b", largest+"x", nil, nil, "v", nil, "c", "v", []any{[]any{nil, "1"}}, "d", "v", []any{nil}, "e", largest, nil))
	for i, want := range []string{"1901 bytes is too large", "key is null", "header whose key is NULL", "header whose key is NULL"} {
		if len(refused) != 4 || refused[i].Row != i+1 || !strings.Contains(refused[i].Reason, want) {
			t.Fatalf("refused %#v", refused)
		}
	}
	check(e.commit())
	r.holds("a="+largest, "e="+largest)
}

func TestAvroGoesThroughTheRegistry(t *testing.T) {
	r := newFakeRig(t, 1, nil)
	var schemas []avro.Schema
	var subjects []string
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var body struct{ Schema string }
		check(json.NewDecoder(request.Body).Decode(&body))
		if strings.Contains(body.Schema, "unwanted") {
			http.Error(w, `{"error_code":409,"message":"incompatible with an earlier schema"}`, http.StatusConflict)
			return
		}
		schemas = append(schemas, must(avro.ParseWithCache(body.Schema, "", &avro.SchemaCache{})))
		subjects = append(subjects, request.Method+" "+strings.ReplaceAll(request.URL.Path, r.topic, "t"))
		fmt.Fprintf(w, `{"id":%d}`, len(schemas))
	}))
	defer registry.Close()
	r.set("format", "avro", "schemaRegistryUrl", registry.URL)
	r.columns("k STRING, n BIGINT")
	check(r.begin(r.takeOver(-1), 0).stage("a", int64(-300), "b", nil).commit())
	got := fmt.Sprint(subjects)
	for _, record := range r.records() {
		for _, data := range [][]byte{record.Key, record.Value} {
			var row map[string]any
			check(avro.Unmarshal(schemas[data[4]-1], data[5:], &row))
			got += fmt.Sprintf(" %v %v", data[:5], row)
		}
	}
	const want = "[POST /subjects/t-key/versions POST /subjects/t-value/versions] [0 0 0 0 1] map[k:a] [0 0 0 0 2] map[k:a n:-300] " +
		"[0 0 0 0 1] map[k:b] [0 0 0 0 2] map[k:b n:<nil>]"
	if got != want {
		t.Error(got)
	}

	r.columns("k STRING, n BIGINT, added INT")
	must(r.tryOpen("p"))
	if err := avro.NewSchemaCompatibility().Compatible(schemas[3], schemas[1]); err != nil {
		t.Errorf("an added column is not backward compatible: %v", err)
	}
	r.columns("k STRING, unwanted INT")
	if _, err := r.tryOpen("p"); err == nil || !strings.Contains(err.Error(), "incompatible with an earlier schema") {
		t.Error(err)
	}
}

func TestMistakes(t *testing.T) {
	for _, c := range []struct{ options, columns, want string }{
		{"topic=a,b", "a INT", "not one topic's name"},
		{"markerTopic=t", "a INT", "must not be the topic"},
		{"keyColumns=ab", "abc INT", "Did you mean"},
		{"keyColumns=a,A", "a INT", "named twice"},
		{"keyFormat=raw", "a INT", "it needs 'keyColumns'"},
		{"keyColumns=a keyFormat=raw", "a INT", "cannot hold the key"},
		{"format=raw", "a STRING, b STRING", "one STRING or BINARY column"},
		{"format=csv", "a ARRAY<INT>", "one plain value"},
		{"format=csv header=true", "a INT", "no lines above it"},
		{"format=avro", "a INT", "writing Avro needs it"},
		{"format=avro avroSchema=x", "a INT", "made from the columns"},
		{"headersColumn=a", "a MAP<INT, STRING>", "Headers are"},
		{"delivery=once", "a INT", "not one of exactly-once, at-least-once"},
		{"mode=changelog", "a INT", "needs a key"},
	} {
		given := map[string]string{"kafka.bootstrap.servers": "127.0.0.1:1", "topic": "t", "mode": "append"}
		for pair := range strings.FieldsSeq(c.options) {
			name, value, _ := strings.Cut(pair, "=")
			given[name] = value
		}
		mode := connector.OutputMode(given["mode"])
		delete(given, "mode")
		schema := types.ArrowSchema(must(sql.ParseSchema(c.columns)).Fields())
		if _, err := Describe(options.New("the kafka sink", Options, given), nil, schema, mode); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.options, err, c.want)
		}
	}
}

func TestWhatStopsTheStart(t *testing.T) {
	t.Parallel()
	fake := must(kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "t"), kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-512", "me", "right")))
	t.Cleanup(fake.Close)
	for _, c := range []struct {
		option, value, want string
		passes              bool
	}{
		{"kafka.sasl.password", "right", "", false},
		{"kafka.sasl.password", "s3cret", "password", true}, // this broker just hangs up
		{"topic", "u", "has no topic 'u'", false},
		{transactionTimeoutOption, "999999999", "transaction.max.timeout.ms", false},
		{"kafka.bootstrap.servers", "127.0.0.1:1", "that the broker is running", true},
	} {
		t.Run(c.option, func(t *testing.T) {
			t.Parallel()
			r := &harness{T: t, options: map[string]string{
				"kafka.bootstrap.servers": fake.ListenAddrs()[0], "topic": "t", "kafka.security.protocol": "SASL_PLAINTEXT",
				"kafka.sasl.mechanism": "SCRAM-SHA-512", "kafka.sasl.username": "me", "kafka.sasl.password": "right",
			}}
			r.set(c.option, c.value)
			r.columns("a INT")
			o, err := r.tryOpen(c.value)
			if err == nil {
				_, err = o.(connector.TransactionalOutput).Fence(t.Context())
			}
			text := fmt.Sprint(err)
			if (err == nil) != (c.want == "") || !strings.Contains(text, c.want) || strings.Contains(text, "s3cret") ||
				errors.Is(err, connector.ErrUnavailable) != c.passes {
				t.Error(err)
			}
		})
	}
}
