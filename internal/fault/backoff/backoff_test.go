package backoff

import (
	"context"
	"errors"
	"math"
	"testing"
	"time"
)

func TestPausesDoubleUpToTheLongest(t *testing.T) {
	p := Policy{First: 100, Longest: 500}
	for failures, most := range map[int]time.Duration{1: 100, 2: 200, 3: 400, 4: 500, math.MaxInt: 500} {
		for range 100 {
			if pause := p.Pause(failures); pause < most/2 || pause > most {
				t.Fatalf("after %d failures the pause is %d, want from %d to %d", failures, pause, most/2, most)
			}
		}
	}
}

func TestWaitEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := (Policy{First: time.Hour, Longest: time.Hour}).Wait(ctx, 1); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
}
