package sources_test

import (
	"testing"

	"github.com/mbatch-engine/mbatch/sources"
)

func TestKafkaFields(t *testing.T) {
	source := sources.Kafka{Brokers: []string{"a:1", "b:2"}, Topics: []string{"x", "y"}, StartingOffsets: "latest"}
	if info, err := source.Describe(); info.Description != "kafka[x,y]" || info.Start != "startingOffsets=latest" {
		t.Errorf("got %+v, %v", info, err)
	}
	for _, name := range []string{"subscribe", "SUBSCRIBE"} {
		source.Options = map[string]string{name: "z"}
		if _, err := source.Describe(); err == nil {
			t.Errorf("%s was accepted beside Topics", name)
		}
	}
}
