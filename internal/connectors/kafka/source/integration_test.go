//go:build integration

package source

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/tool/broker"
)

func realCluster(t testing.TB) *cluster {
	address := os.Getenv("MBATCH_TEST_KAFKA")
	if address == "" {
		t.Fatal("set MBATCH_TEST_KAFKA, as in: export MBATCH_TEST_KAFKA=$(scripts/kafka start)")
	}
	return connectTo(t, address)
}

func TestRealScenarios(t *testing.T) {
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(realCluster(t))
		})
	}
}

func (c *cluster) kcat(input string, args ...string) string {
	command := exec.CommandContext(c.Context(), "kcat", append([]string{"-q", "-b", c.address, "-t", c.topic}, args...)...)
	command.Stdin = strings.NewReader(input)
	output, err := command.CombinedOutput()
	if err != nil {
		c.Fatalf("kcat: %v: %s", err, output)
	}
	return string(output)
}

func kcatCodecs(c *cluster) {
	var all string
	for i, codec := range []string{"none", "gzip", "snappy", "lz4", "zstd"} {
		lines := `{"n":` + strings.Join(numbers(i*2000, (i+1)*2000), "}\n{\"n\":") + "}\n"
		c.kcat(lines, "-P", "-z", codec)
		all += lines
	}
	c.open(nil).expect(numbers(0, 10000)...)
	if got := c.kcat("", "-C", "-e"); got != all {
		c.Fatalf("kcat consumed %d bytes of the %d that it produced", len(got), len(all))
	}
}

func TestKcatOnRealBroker(t *testing.T) { kcatCodecs(realCluster(t).create(1)) }

func TestKcatOnEmbeddedBroker(t *testing.T) {
	embedded := must(broker.Start("127.0.0.1:0"))
	defer embedded.Close()
	c := connectTo(t, embedded.Addr())
	kcatCodecs(c)
	if got := c.kcat("", "-G", "readers", "-X", "auto.offset.reset=earliest", "-c", "1", c.topic); got != "{\"n\":0}\n" {
		t.Fatalf("a group consumed %q", got)
	}
}

// A broker that recompresses writes what Java's codecs write, such as Snappy with xerial's framing.
func TestRealBrokerCodecs(t *testing.T) {
	for _, codec := range []string{"gzip", "snappy", "lz4", "zstd"} {
		c := realCluster(t).create(1, "compression.type", codec)
		c.send(c.client(kgo.ProducerBatchCompression(kgo.NoCompression())), numbered(0, 0, 20000)...)
		c.open(nil).expect(numbers(0, 20000)...)
	}
}

func TestRealLogAppendTime(t *testing.T) {
	c := realCluster(t).create(1, "message.timestamp.type", "LogAppendTime")
	c.send(c.producer, &kgo.Record{Timestamp: time.Unix(1000, 0)})
	q := c.openWith(nil, specOf(nil, "timestampType", "timestamp"), nil)
	c.check(q.catchUp())
	if at := must(time.Parse("1|2006-01-02 15:04:05Z", q.rows[0])); time.Since(at).Abs() > time.Hour {
		c.Fatalf("the timestamp %v is not the broker's", at)
	}
}

func TestRealThousandPartitions(t *testing.T) {
	c := realCluster(t).createThousand()
	defer c.deleteTopic()
	c.open(opts{"maxOffsetsPerTrigger": "500"}).expectUnordered(numbers(0, 3000)...)
}

func TestRealCompaction(t *testing.T) {
	c := realCluster(t).create(1, "cleanup.policy", "compact", "segment.ms", "1", "min.cleanable.dirty.ratio", "0")
	records := numbered(0, 0, 1000)
	for n, record := range records {
		record.Key = fmt.Append(nil, min(n, 5))
	}
	c.send(c.producer, records...)
	q := c.open(nil)
	c.eventually("the log is compacted", func() bool {
		c.send(c.producer, &kgo.Record{Key: []byte("5"), Value: []byte(`{"n":-1}`)})
		q = c.open(opts{"maxOffsetsPerTrigger": "300", "endingOffsets": `{"` + c.topic + `":{"0":1000}}`})
		c.check(q.catchUp())
		return len(q.rows) == 5
	})
	q.expect(numbers(0, 5)...)
}

// The broker of scripts/kafka takes SCRAM on the next port.
func TestRealSCRAM(t *testing.T) {
	c := realCluster(t).create(1)
	c.produce(0, 0, 3)
	c.check(must(c.admin.AlterUserSCRAMs(c.Context(), nil, []kadm.UpsertSCRAM{
		{User: c.topic, Mechanism: kadm.ScramSha256, Iterations: 4096, Password: "s3cret"},
	})).Error())
	host, port, _ := net.SplitHostPort(c.address)
	secured := net.JoinHostPort(host, strconv.Itoa(must(strconv.Atoi(port))+1))
	login := func(mechanism, password string) opts {
		return opts{
			"kafka.bootstrap.servers": secured, "kafka.security.protocol": "SASL_PLAINTEXT",
			"kafka.sasl.mechanism": mechanism, "kafka.sasl.username": c.topic, "kafka.sasl.password": password,
		}
	}
	c.open(login("SCRAM-SHA-256", "s3cret")).expect("0", "1", "2")
	unsecured := login("SCRAM-SHA-256", "s3cret")
	unsecured["kafka.bootstrap.servers"] = c.address
	for _, test := range []struct {
		extra opts
		want  string
	}{
		{login("SCRAM-SHA-256", "s3cret2"), "password"},
		{login("PLAIN", "s3cret"), "kafka.sasl.mechanism"},
		{unsecured, "kafka.security.protocol"},
		{opts{"kafka.bootstrap.servers": secured}, "kafka.security.protocol"},
		{opts{"kafka.security.protocol": "SSL"}, "kafka.security.protocol"},
	} {
		_, err := c.source(test.extra).Open(c.Context(), specOf(nil))
		wantFault(t, err, fault.KindOutage, test.want)
	}
}

func BenchmarkRealRead(b *testing.B) { benchmarkRead(b, realCluster) }
