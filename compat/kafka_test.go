package compat

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mbatch-engine/mbatch/internal/testkit/scripttest"
)

// cluster is what a broker holds in partition 0 of its topics, for a read_committed consumer.
type cluster struct {
	Address string
	Topics  map[string]topic
}

type topic struct {
	Spelt   [2]string // its id, as a sink's marker and as a source's position have it
	Records [][2]string
}

const clusterFile = "kafka.json"

// topics save writes the topics of $BROKER to kafka.json, and topics load fills an empty broker from it.
func topics(ts *testscript.TestScript, _ bool, args []string) {
	client := scripttest.KafkaClient(ts, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	defer client.Close()
	if args[0] == "load" {
		loadCluster(ts, client)
		return
	}
	saved := describeCluster(ts, client)
	for name := range saved.Topics {
		client.AddConsumeTopics(name)
	}
	patience, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	for patience.Err() == nil {
		for record := range client.PollFetches(patience).RecordsAll() {
			t := saved.Topics[record.Topic]
			t.Records = append(t.Records, [2]string{string(record.Key), string(record.Value)})
			saved.Topics[record.Topic] = t
		}
	}
	text, err := json.MarshalIndent(saved, "", " ")
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(clusterFile), append(text, '\n'), 0o666))
}

func describeCluster(ts *testscript.TestScript, client *kgo.Client) cluster {
	listed, err := kadm.NewClient(client).ListTopics(context.Background())
	ts.Check(err)
	c := cluster{ts.Getenv("BROKER"), map[string]topic{}}
	for name, found := range listed {
		hash := fnv.New64a()
		hash.Write(found.ID[:])
		c.Topics[name] = topic{Spelt: [2]string{found.ID.String(), fmt.Sprint(hash.Sum64()>>11 | 1)}}
	}
	return c
}

// loadCluster also gives the checkpoint and the markers this broker's address and topic ids, which are random.
func loadCluster(ts *testscript.TestScript, client *kgo.Client) {
	var saved cluster
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(clusterFile)), &saved))
	for name := range saved.Topics {
		policy := map[bool]string{false: "delete", true: "compact"}[strings.HasPrefix(name, "_mbatch-")]
		_, err := kadm.NewClient(client).CreateTopic(context.Background(), 1, 1, map[string]*string{"cleanup.policy": &policy}, name)
		ts.Check(err)
	}
	now := describeCluster(ts, client)
	changes := []string{saved.Address, now.Address}
	for name, t := range saved.Topics {
		changes = append(changes, t.Spelt[0], now.Topics[name].Spelt[0], t.Spelt[1], now.Topics[name].Spelt[1])
	}
	moved := strings.NewReplacer(changes...)
	relocate(ts, moved)
	for name, t := range saved.Topics {
		for _, r := range t.Records {
			record := &kgo.Record{Topic: name, Key: []byte(r[0]), Value: []byte(moved.Replace(r[1]))}
			ts.Check(client.ProduceSync(context.Background(), record).FirstErr())
		}
	}
}

var sealed = regexp.MustCompile(`\A(mbatch \S+ v\d+\n.*\n)crc32c \w+\n\z`)

// relocate changes text in the files that have a checksum.
func relocate(ts *testscript.TestScript, moved *strings.Replacer) {
	eachFile(ts, []string{"."}, func(name string, data []byte) {
		if match := sealed.FindSubmatch(data); match != nil {
			body := []byte(moved.Replace(string(match[1])))
			ts.Check(os.WriteFile(ts.MkAbs(name), fmt.Appendf(body, "crc32c %08x\n", crc32.Checksum(body, crc32.MakeTable(crc32.Castagnoli))), 0o666))
		}
	})
}
