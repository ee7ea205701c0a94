package connection

import "regexp"

// MaxTopicName is the longest that Kafka allows.
const MaxTopicName = 249

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]+$`)

// IsTopicName reports whether Kafka allows a name.
func IsTopicName(name string) bool {
	return len(name) <= MaxTopicName && topicName.MatchString(name) && name != "." && name != ".."
}
