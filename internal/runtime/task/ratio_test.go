package task

import (
	"testing"

	"github.com/mbatch-engine/mbatch/ratecontrol"
)

func TestLevelsFollowTheLastHundredSamples(t *testing.T) {
	var blocked ratio
	for range 3 * sampleCount {
		blocked.add(true)
	}
	want := map[int]ratecontrol.Level{0: ratecontrol.High, 49: ratecontrol.High, 50: ratecontrol.Low, 89: ratecontrol.Low, 90: ratecontrol.OK, 100: ratecontrol.OK}
	for free := 0; free <= sampleCount; free++ {
		if level, ok := want[free]; ok && ratecontrol.LevelOf(blocked.value()) != level {
			t.Errorf("after %d free samples the ratio is %v and the level %s, want %s", free, blocked.value(), ratecontrol.LevelOf(blocked.value()), level)
		}
		blocked.add(false)
	}
}
