package main

import (
	"testing"
	"time"

	"github.com/mbatch-engine/mbatch/groupstate"
)

func Example() {
	main()
	// Output: {"batch":0,"op":"insert","row":{"card":"A","cents":90000}}
}

func TestSuspicionSurvivesARestart(t *testing.T) {
	tester := groupstate.NewTester(detect, "ts")
	start := tester.Now()
	for i, step := range []struct {
		cents, second, alerts int
	}{{10, 0, 0}, {600_00, 59, 1}, {600_00, 60, 0}} {
		at := start.Add(time.Duration(step.second) * time.Second)
		tester.Add("A", payment{"A", step.cents, at})
		tester.SetWatermark(at)
		if alerts, err := tester.Run(); err != nil || len(alerts) != step.alerts {
			t.Errorf("step %d gave %v and %v", i, alerts, err)
		}
		tester.Restart()
	}
}
