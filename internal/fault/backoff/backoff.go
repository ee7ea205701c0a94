// Package backoff spaces out the tries of something that keeps failing.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

// Policy is a pause that doubles with each failure in a row, from First up to Longest.
type Policy struct{ First, Longest time.Duration }

// Pause returns the pause after so many failures, counted from 1. It is cut by up to half at random,
// so that those who failed together do not try again together.
func (p Policy) Pause(failures int) time.Duration {
	pause := p.First
	for ; failures > 1 && pause < p.Longest; failures-- {
		pause *= 2
	}
	pause = min(pause, p.Longest)
	return pause - rand.N(pause/2+1)
}

// Wait sleeps for that pause.
func (p Policy) Wait(ctx context.Context, failures int) error { return Sleep(ctx, p.Pause(failures)) }

// Sleep waits for d, or returns the error of the context if that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
