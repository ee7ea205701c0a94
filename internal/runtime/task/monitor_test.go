package task

import (
	"testing"
	"time"
)

func TestASourceThatDoesNotAnswerCountsAsWaiting(t *testing.T) {
	var m Monitor
	source := &vertex{kind: sourceVertex, name: "orders"}
	m.Watch(&Graph{vertices: []*vertex{source}})
	for silent, want := range map[time.Duration]string{time.Millisecond: "", time.Hour: "orders does not answer"} {
		source.askedAt.Store(time.Now().Add(-silent).UnixNano())
		if status := m.Status(); status.Outage != want || status.WaitingSince.IsZero() != (want == "") {
			t.Errorf("after %v the status is %+v", silent, status)
		}
	}
}
