package cli

import "testing"

func TestGarbageFollowsWhatACycleScans(t *testing.T) {
	const mib = 1 << 20
	for _, c := range []struct{ live, scanned, least, most uint64 }{
		{0, 0, 16 * mib, 16 * mib},
		{20 * mib, 4 * mib, 20 * mib, 32 * mib},
		{8000 * mib, 4 * mib, 500 * mib, 1100 * mib}, // state
		{500 * mib, 400 * mib, 400 * mib, 520 * mib}, // the log of a large table
	} {
		if garbage := max(c.live, 4*mib) * uint64(growthPercent(c.live, c.scanned)) / 100; garbage < c.least || garbage > c.most {
			t.Errorf("%d MiB live and %d scanned wait for %d MiB", c.live/mib, c.scanned/mib, garbage/mib)
		}
	}
}
