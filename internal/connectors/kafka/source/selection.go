package source

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/connectors/kafka/connection"
	"github.com/mbatch-engine/mbatch/internal/connectors/kafka/wire"
	"github.com/mbatch-engine/mbatch/internal/options"
	"github.com/mbatch-engine/mbatch/offsets"
)

// selection says which partitions a source reads.
type selection struct {
	topics   []string           // sorted; nil with a pattern
	assigned map[string][]int32 // nil for all of each topic's partitions
	pattern  *regexp.Regexp
}

func readSelection(set *options.Set) selection {
	s := selection{
		topics:   options.Parse(set, "subscribe", parseTopics),
		pattern:  options.Parse(set, "subscribePattern", parsePattern),
		assigned: options.Parse(set, "assign", parseAssignment),
	}
	given := 0
	for _, name := range []string{"subscribe", "subscribePattern", "assign"} {
		if _, ok := set.Lookup(name); ok {
			if given++; given > 1 {
				set.Fail(name, "give only one of 'subscribe', 'subscribePattern' and 'assign'")
			}
		}
	}
	if given == 0 {
		set.Fail("subscribe", "one of 'subscribe', 'subscribePattern' and 'assign' is required; 'topic' names only what a sink writes")
	}
	if s.assigned != nil {
		s.topics = slices.Sorted(maps.Keys(s.assigned))
	}
	return s
}

func parseTopics(text string) ([]string, error) { return checkTopics(options.SplitList(text)) }

func checkTopics(topics []string) ([]string, error) {
	if len(topics) == 0 {
		return nil, errors.New("it names no topic")
	}
	for _, topic := range topics {
		if !connection.IsTopicName(topic) {
			return nil, fmt.Errorf("'%s' is not a topic's name, which has only letters, digits, '.', '_' and '-'", topic)
		}
	}
	slices.Sort(topics)
	return slices.Compact(topics), nil
}

func parsePattern(text string) (*regexp.Regexp, error) {
	if _, err := regexp.Compile(text); err != nil {
		return nil, err
	}
	return regexp.Compile("^(?:" + text + ")$")
}

func parseAssignment(text string) (map[string][]int32, error) {
	var assigned map[string][]int32
	if json.Unmarshal([]byte(text), &assigned) != nil {
		return nil, errors.New(`it must be JSON such as {"orders":[0,1]}`)
	}
	for topic, indexes := range assigned {
		if len(indexes) == 0 || slices.Min(indexes) < 0 {
			return nil, fmt.Errorf("'%s' needs a list of partitions, counted from 0", topic)
		}
	}
	_, err := checkTopics(slices.Collect(maps.Keys(assigned)))
	return assigned, err
}

func (s selection) String() string {
	if s.pattern != nil {
		return strings.TrimSuffix(strings.TrimPrefix(s.pattern.String(), "^(?:"), ")$")
	}
	return strings.Join(s.topics, ",")
}

func (s selection) hasTopic(topic string) bool {
	if s.pattern != nil {
		return s.pattern.MatchString(topic)
	}
	return slices.Contains(s.topics, topic)
}

func (s selection) has(p wire.Partition) bool {
	return s.hasTopic(p.Topic) && (s.assigned == nil || slices.Contains(s.assigned[p.Topic], p.Index))
}

// partitions returns those of the topics' partitions that are selected, in order.
func (s selection) partitions(topics wire.Topics) []wire.Partition {
	var result []wire.Partition
	for name, topic := range topics {
		for index := range int32(len(topic.Leaders)) {
			if s.assigned == nil || slices.Contains(s.assigned[name], index) {
				result = append(result, wire.Partition{Topic: name, Index: index})
			}
		}
	}
	slices.SortFunc(result, comparePartitions)
	return result
}

func comparePartitions(a, b wire.Partition) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index))
}

// parsePartition reads a name of a Position. It reports false for one that is not a partition's.
func parsePartition(name string) (wire.Partition, bool) {
	topic, number, _ := strings.Cut(name, ":")
	index, err := strconv.ParseUint(number, 10, 31)
	return wire.Partition{Topic: topic, Index: int32(index)}, err == nil && !offsets.IsNote(name)
}

// A Position notes which topic of a name its offsets belong to. So does every step that reads the topic,
// since another process may be given its ranges alone.
func identityNote(topic string) string { return offsets.NotePrefix + "id:" + topic }

// identity folds a topic's id into a number that JSON readers keep exactly. It is 0 if the broker gives no ids.
func identity(topic wire.Topic) int64 {
	if topic.ID == [16]byte{} {
		return 0
	}
	hash := fnv.New64a()
	hash.Write(topic.ID[:])
	return int64(hash.Sum64()>>11) | 1
}

// replaced reports whether topic is another than the one whose identity was noted.
func replaced(topic wire.Topic, noted int64) bool {
	return noted != 0 && identity(topic) != 0 && noted != identity(topic)
}
