package engine

import (
	"testing"
	"time"
)

func TestASourceThatDoesNotAnswerCountsAsWaiting(t *testing.T) {
	var m monitor
	source := &vertex{kind: sourceVertex, name: "orders"}
	m.watch([]*vertex{source})
	for silent, want := range map[time.Duration]string{time.Millisecond: "", time.Hour: "orders does not answer"} {
		source.askedAt.Store(time.Now().Add(-silent).UnixNano())
		if status := m.status(); status.Outage != want || status.WaitingSince.IsZero() != (want == "") {
			t.Errorf("after %v the status is %+v", silent, status)
		}
	}
}
