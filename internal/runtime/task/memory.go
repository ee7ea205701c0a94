package task

import "github.com/mbatch-engine/mbatch/internal/state"

// Buffers gain nothing past a few megabytes for each worker, so they get a share of a small budget and a fixed
// amount of a large one.
func (j Job) sourceMemory() int64 { return min(j.Memory/16, int64(j.Parallelism)*(16<<20)) }
func (j Job) sinkMemory() int64   { return min(j.Memory/8, int64(j.Parallelism)*(48<<20)) }

// taskMemory is for the program itself, and the chunks in its tasks and queues.
func (j Job) taskMemory() int64 { return min(j.Memory/4, 16<<20+int64(j.Parallelism)*(8<<20)) }

// stateMemory is the rest, less a quarter in which garbage can wait for the collector.
func (j Job) stateMemory() int64 {
	return (j.Memory - j.sourceMemory() - j.sinkMemory() - j.taskMemory()) / 4 * 3
}

// checkSpillDir finds a mistake in a chosen folder at the start, and not on the day when the state outgrows memory.
func (j Job) checkSpillDir() error {
	if j.SpillDir == "" {
		return nil
	}
	return state.CheckFolder(j.SpillDir)
}

// shareMemory gives each shard that has tables an equal budget.
func (g *Graph) shareMemory() {
	var stateful int64
	for _, s := range g.stages {
		if len(s.shards[0].tables) > 0 {
			stateful += int64(len(s.shards))
		}
	}
	for _, s := range g.stages {
		for _, sh := range s.shards {
			sh.budget = state.NewBudget(g.stateMemory()/max(stateful, 1), g.SpillDir, sh.tables...)
		}
	}
}

// spillAfter follows each call of the operator, which holds no ids then, and takes the call's error.
func (sh *shard) spillAfter(err error) error {
	if err != nil {
		return err
	}
	return sh.budget.SpillToFit()
}

func (g *Graph) dropSpilledState() {
	for _, s := range g.stages {
		for _, sh := range s.shards {
			sh.budget.Close()
		}
	}
}
