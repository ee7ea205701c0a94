package task

import (
	"context"
	"maps"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/state"
	"github.com/mbatch-engine/mbatch/internal/state/checkpoint"
	"github.com/mbatch-engine/mbatch/offsets"
)

// stateSlack is how much garbage the state files may hold, beyond their live size, before they are rewritten.
const stateSlack = 256 << 10

// WantsFullState reports whether the next state file should stand alone.
func (st *State) WantsFullState() bool {
	return st.rewriteState || st.chainBytes > 2*st.liveBytes+stateSlack
}

// AdvanceSource moves a source past a step that has been read.
func (st *State) AdvanceSource(s *Source, step offsets.Step) {
	s.Position.Apply(step)
	if table := st.positionTableOf(s); table != nil {
		table.apply(step)
	}
}

// RecordSources puts the positions and watermarks at an epoch's barrier in its commit.
func (st *State) RecordSources(ctx context.Context, e *Epoch, c *checkpoint.Commit) error {
	c.Watermarks, c.EventTimes = map[string]checkpoint.Watermark{}, map[string]checkpoint.EventTimes{}
	c.Positions, c.Partitions, c.Tables = map[string]offsets.Position{}, map[string]int{}, make([]checkpoint.Table, len(st.tables))
	maps.Copy(c.Positions, st.seekable)
	for _, s := range st.graph.Sources {
		if table := st.positionTableOf(s); table != nil {
			c.Partitions[s.Key] = table.partitions()
		} else {
			c.Positions[s.Key] = s.SeekablePosition()
		}
	}
	for _, w := range st.graph.Inserts() {
		for _, t := range w.trackers {
			c.Watermarks[w.Key] = w.watermark
			if times, ok := t.saved(); ok {
				c.EventTimes[t.key(st.salt)] = times
			}
		}
	}
	for place, t := range st.tables {
		if t.position == nil {
			continue
		}
		stats, err := e.saveState(ctx, place, t.position.Table)
		if err != nil {
			return err
		}
		c.Tables[place] = checkpoint.Table{Owner: t.owner, Layout: t.layout(), Entries: stats.Entries, Bytes: stats.StoredBytes}
	}
	st.seekable = c.Positions
	return nil
}

// RecordTasks completes a commit with the operators' state, once the barrier has passed every task and before the next does.
func (st *State) RecordTasks(e *Epoch, c *checkpoint.Commit) {
	st.liveBytes, e.watermarks = 0, c.Watermarks
	for place, t := range st.tables {
		if s := t.stage; s != nil {
			var stats state.Stats
			for _, shard := range s.shards {
				stats.Add(shard.ended.stats[t.place])
			}
			c.Tables[place] = checkpoint.Table{
				Owner: t.owner, Layout: t.layout(), Watermark: s.shards[0].ended.watermark, Entries: stats.Entries, Bytes: stats.StoredBytes,
			}
		}
		st.liveBytes += c.Tables[place].Bytes
	}
	if e.FullState {
		st.chainBytes, st.rewriteState = 0, false
	}
	st.chainBytes += e.state.Size()
}

// SaveAll gives a commit that follows the log's last one the whole state. No task is running.
func (st *State) SaveAll(ctx context.Context, log *checkpoint.Log, next *checkpoint.Commit) (err error) {
	next.Positions, next.Tables = st.seekable, nil
	file := log.NewStateWriter(next.Epoch, next.Attempt)
	defer file.Abort()
	for place, t := range st.tables {
		saved := checkpoint.Table{Owner: t.owner, Layout: t.layout()}
		for _, shard := range t.shards {
			stats, err := shard.Checkpoint(true, func(block []byte) error { return file.Write(ctx, place, block) })
			if err != nil {
				return err
			}
			saved.Entries, saved.Bytes = saved.Entries+stats.Entries, saved.Bytes+stats.StoredBytes
		}
		if t.stage != nil {
			saved.Watermark = t.stage.shards[0].watermark
		}
		next.Tables = append(next.Tables, saved)
	}
	for _, s := range st.graph.Sources { // a new one that took a topic over also has the start of its others
		if _, wasRead := log.Last.Positions[s.Key]; !wasRead && st.seekable[s.Key] != nil {
			st.seekable[s.Key] = s.SeekablePosition()
		}
	}
	if next.StateFiles, err = file.Finish(nil); err != nil {
		return err
	}
	st.chainBytes, st.rewriteState = file.Size(), false
	return nil
}

// FinishFiles makes an epoch's state file and spool durable, and lists them in its commit. last may be nil.
func (g *Graph) FinishFiles(e *Epoch, c, last *checkpoint.Commit) (err error) {
	if c.Spool, err = e.spool.Finish(nil); err != nil {
		return err
	}
	if slices.ContainsFunc(g.Sinks, func(s *Sink) bool { return s.spoolPlace > 0 }) {
		c.SpoolRanges = e.ranges
	}
	var chain []checkpoint.StateFile
	if last != nil && !e.FullState {
		chain = last.StateFiles
	}
	c.StateFiles, err = e.state.Finish(chain)
	return err
}
