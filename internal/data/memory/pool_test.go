package memory

import (
	"math/rand/v2"
	"strings"
	"testing"
)

type holder struct {
	*Reservation
	pressure chan struct{}
}

func newHolder(p *Pool) holder {
	pressure := make(chan struct{}, 1)
	return holder{p.ReserveSpillable("state", pressure), pressure}
}

func TestIdleHoldersLeaveTheWholePoolToABusyOne(t *testing.T) {
	p := NewExactPool(1000)
	for range 100 {
		newHolder(p).Resize(1)
	}
	if busy := newHolder(p); !busy.TryResize(900) || busy.TryResize(901) || busy.Allowance() != 900 {
		t.Errorf("it holds %d, and is allowed %d", busy.Size(), busy.Allowance())
	}
}

func TestTheLargestHolderGivesWayToANewOne(t *testing.T) {
	p := NewExactPool(1000)
	first, second := newHolder(p), newHolder(p)
	first.Resize(1000)
	if second.TryResize(501) || !second.TryResize(300) {
		t.Fatalf("the second is allowed %d", second.Allowance())
	}
	if len(first.pressure) != 1 || first.TryResize(1000) || first.Allowance() != 700 {
		t.Errorf("the first has %d signals, and is allowed %d", len(first.pressure), first.Allowance())
	}
	if second.Close(); !first.TryResize(1000) {
		t.Error("what was given back cannot be had")
	}
}

func TestBuffersPushStateOutButLeaveItAQuarter(t *testing.T) {
	p := NewExactPool(1000)
	state, buffer := newHolder(p), p.Reserve("the sink out")
	state.Resize(1000)
	if err := buffer.Grow(750); err != nil || len(state.pressure) != 1 || state.Allowance() != 250 {
		t.Errorf("%v; the state is allowed %d", err, state.Allowance())
	}
	if err := buffer.Grow(1); err == nil || !strings.Contains(err.Error(), "[UNABLE_TO_ACQUIRE_MEMORY] the sink out needs") {
		t.Errorf("got %v", err)
	}
}

func TestHoldersThatHeedPressureEndWithinThePool(t *testing.T) {
	p, random := NewExactPool(1000), rand.New(rand.NewPCG(1, 2))
	holders := []holder{newHolder(p), newHolder(p), newHolder(p), newHolder(p), newHolder(p)}
	for range 10_000 {
		if h := holders[random.IntN(len(holders))]; !h.TryGrow(random.Int64N(200)) {
			h.Resize(0)
		}
		for pressed := true; pressed; {
			pressed = false
			for _, h := range holders {
				if len(h.pressure) > 0 {
					if <-h.pressure; !h.TryResize(h.Size()) {
						h.Resize(h.Allowance())
					}
					pressed = true
				}
			}
		}
		if p.Reserved() > p.capacity {
			t.Fatalf("%d bytes are reserved", p.Reserved())
		}
	}
}
