package stream

import (
	"testing"
	"time"
)

func TestPaceIsSharedAndNotSavedUp(t *testing.T) {
	p := rateLimiter{rate: 100}
	for _, read := range []struct{ start, offsets, next int64 }{
		{10, 100, 11}, // a lone source has the whole rate
		{11, 100, 12},
		{11, 200, 14}, // another at the same time
		{60, 100, 61},
	} {
		if got := p.after(time.Unix(read.start, 0), read.offsets).Unix(); got != read.next {
			t.Errorf("after %+v the next read is at %d", read, got)
		}
	}
}
