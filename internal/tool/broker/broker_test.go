package broker

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mbatch-engine/mbatch/internal/fault"
)

func TestStart(t *testing.T) {
	b, err := Start("127.0.0.1:0", Topic{"orders", 4})
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr()))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if topics, err := kadm.NewClient(client).ListTopics(t.Context()); len(topics["orders"].Partitions) != 4 {
		t.Errorf("got %v, %v", topics, err)
	}
	if _, err := Start(b.Addr()); fault.KindOf(err) != fault.KindOutage {
		t.Errorf("an address in use gave %v", err)
	}
	if _, err := Start("127.0.0.1:0", Topic{"a", 1}, Topic{"a", 2}); fault.KindOf(err) != fault.KindScript {
		t.Errorf("a repeated topic gave %v", err)
	}
}

func TestParseTopic(t *testing.T) {
	for text, want := range map[string]Topic{"a:4": {"a", 4}, "a": {"a", 1}, "a:0": {}, "a:x": {}, ":1": {}, "a b:1": {}} {
		if got, err := ParseTopic(text); got != want || (err != nil) != (want == Topic{}) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}
