package groupstate

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/mbatch-engine/mbatch/batch"
	"github.com/mbatch-engine/mbatch/dataframe"
	"github.com/mbatch-engine/mbatch/sinks"
	"github.com/mbatch-engine/mbatch/sources"
)

// element is one of a list, a map or a value in the plain model that the variables are checked against.
type element struct {
	key, value int
	expires    time.Time
}

type model struct {
	value, list, entries []element
	timers               map[time.Time]bool
}

type step struct{ Op, N int }

// checker runs each step on the variables and on the model.
type checker struct {
	ttl     time.Duration
	value   *ValueState[int]
	list    *ListState[int]
	entries *MapState[int, int]
	models  map[int]*model
}

func (c *checker) model(key int, g *Group) *model {
	if c.models[key] == nil {
		c.models[key] = &model{timers: map[time.Time]bool{}}
	}
	m := c.models[key]
	for _, elements := range []*[]element{&m.value, &m.list, &m.entries} {
		*elements = slices.DeleteFunc(*elements, func(e element) bool { return c.ttl > 0 && !e.expires.After(g.ProcessingTime()) })
	}
	return m
}

func (c *checker) onRows(key int, steps []step, g *Group) ([]int, error) {
	m := c.model(key, g)
	for _, s := range steps {
		e := element{s.N % 12, s.N, g.ProcessingTime().Add(c.ttl)}
		at, timer := slices.IndexFunc(m.entries, func(old element) bool { return old.key == e.key }), g.ProcessingTime().Add(time.Duration(e.key)*time.Second)
		switch s.Op {
		case 0:
			c.value.Update(g, s.N)
			m.value = []element{e}
		case 1, 2:
			c.list.Append(g, s.N)
			m.list = append(m.list, e)
		case 3, 4, 5:
			if c.entries.Put(g, e.key, s.N); at < 0 {
				m.entries = append(m.entries, e)
			} else {
				m.entries[at] = e
			}
		case 6, 7:
			if c.entries.Remove(g, e.key); at >= 0 {
				m.entries = slices.Delete(m.entries, at, at+1)
			}
		case 8:
			for k := range c.entries.All(g) {
				if k < e.key {
					c.entries.Remove(g, k)
				}
			}
			m.entries = slices.DeleteFunc(m.entries, func(old element) bool { return old.key < e.key })
		case 9, 10:
			g.SetTimer(timer)
			m.timers[timer] = true
		case 11:
			g.DeleteTimer(timer)
			delete(m.timers, timer)
		case 12:
			switch s.N % 4 {
			case 0:
				c.clear(m, g)
			case 1:
				c.list.Update(g, []int{s.N, s.N})
				m.list = []element{e, e}
			}
		default:
			if err := c.compare(m, g); err != nil {
				return nil, err
			}
		}
	}
	return nil, nil
}

func (c *checker) clear(m *model, g *Group) {
	c.value.Clear(g)
	c.list.Clear(g)
	c.entries.Clear(g)
	m.value, m.list, m.entries = nil, nil, nil
}

func (c *checker) compare(m *model, g *Group) error {
	var got, want []any
	if value, ok := c.value.Get(g); ok {
		got = append(got, value)
	}
	for value := range c.list.All(g) {
		got = append(got, value)
	}
	for key, value := range c.entries.All(g) {
		found, _ := c.entries.Get(g, key)
		got = append(got, key, value, found)
	}
	for _, e := range slices.Concat(m.value, m.list) {
		want = append(want, e.value)
	}
	for _, e := range m.entries {
		want = append(want, e.key, e.value, e.value)
	}
	if timers := slices.SortedFunc(maps.Keys(m.timers), time.Time.Compare); !slices.Equal(got, want) || !slices.Equal(g.Timers(), timers) {
		return fmt.Errorf("got %v and %v, want %v and %v", got, g.Timers(), want, timers)
	}
	return nil
}

func (c *checker) onTimer(key int, at time.Time, g *Group) ([]int, error) {
	m := c.model(key, g)
	if len(m.timers) == 0 || at != slices.MinFunc(slices.Collect(maps.Keys(m.timers)), time.Time.Compare) || at.After(g.ProcessingTime()) {
		return nil, fmt.Errorf("the timer at %s fired, of %v", at, m.timers)
	}
	delete(m.timers, at)
	return nil, c.compare(m, g)
}

func TestVariablesAndTimersFollowAModel(t *testing.T) {
	for seed := range uint64(20) {
		random, ttl := rand.New(rand.NewPCG(seed, 0)), time.Duration(seed%2)*10*time.Second
		c := &checker{ttl, NewValueState[int]("x", ttl), NewListState[int]("x", ttl), NewMapState[int, int]("x", ttl), map[int]*model{}}
		tester := NewTester(Process(c.onRows, c.onTimer, Options{Time: ProcessingTime}), "")
		for range 100 {
			for range random.IntN(20) {
				tester.Add(random.IntN(3), step{random.IntN(14), random.IntN(100)})
			}
			tester.AdvanceClock(time.Duration(random.IntN(4)) * time.Second)
			wantRun(t, tester, "")
			for _, m := range c.models {
				for at := range m.timers {
					if !at.After(tester.Now()) {
						t.Fatalf("seed %d: the timer at %s did not fire", seed, at)
					}
				}
			}
			if random.IntN(5) == 0 {
				tester.Restart()
			}
		}
		for key := range 3 {
			if ttl == 0 {
				tester.Add(key, step{12, 0})
			}
		}
		tester.AdvanceClock(time.Minute)
		wantRun(t, tester, "")
		for _, table := range tester.harness.operator.Tables() {
			if table.Len() > 0 {
				t.Errorf("seed %d: %d entries are left in the %s", seed, table.Len(), table.Layout().Name)
			}
		}
	}
}

func TestAWriteCostsOnlyItsEntry(t *testing.T) {
	list, entries := NewListState[int]("list", NoTTL), NewMapState[int, int]("map", NoTTL)
	tester := NewTester(Process(func(_ int, rows []int, g *Group) ([]int, error) {
		for _, n := range rows {
			list.Append(g, n)
			entries.Put(g, n, n)
		}
		return nil, nil
	}, nil, Options{}), "")
	for n := range 10_000 {
		tester.Add(1, n)
	}
	wantRun(t, tester, "")
	before := len(tester.committed.blocks[0])
	tester.Add(1, -1)
	wantRun(t, tester, "")
	if written := len(slices.Concat(tester.committed.blocks[0][before:]...)); written == 0 || written > 200 {
		t.Errorf("the checkpoint grew by %d bytes", written)
	}
}

func TestReducingAndFolding(t *testing.T) {
	largest := NewReducingState("largest", time.Minute, func(a, b int) int { return max(a, b) })
	counts := NewFoldingState("counts", NoTTL, map[int]int{0: 9}, func(counts map[int]int, n int) map[int]int {
		counts[n]++
		return counts
	})
	tester := NewTester(Process(func(key string, rows []int, g *Group) ([]string, error) {
		for _, n := range rows {
			if n == 0 {
				largest.Clear(g)
				counts.Clear(g)
				continue
			}
			largest.Add(g, n)
			counts.Add(g, n)
		}
		top, _ := largest.Get(g)
		all, _ := counts.Get(g)
		return []string{fmt.Sprint(key, top, all)}, nil
	}, nil, Options{}), "")
	tester.Add("a", -3, -2, -3)
	tester.Add("b", 1)
	wantRun(t, tester, "a-2 map[-3:2 -2:1 0:9] b1 map[0:9 1:1]")
	tester.AdvanceClock(time.Minute)
	tester.Add("b", -5)
	wantRun(t, tester, "b-5 map[-5:1 0:9 1:1]")
	tester.Add("b", 0, -7)
	wantRun(t, tester, "b-7 map[-7:1 0:9]")
}

func TestTimersCatchUpAcrossRestartsAndShards(t *testing.T) {
	clicks := NewListState[time.Time]("clicks", NoTTL)
	ticks := Process(func(_ string, rows []click, g *Group) ([]string, error) {
		clicks.Append(g, rows[0].TS)
		g.SetTimer(rows[0].TS.Add(time.Minute))
		return nil, nil
	}, func(user string, at time.Time, g *Group) ([]string, error) {
		g.SetTimer(at.Add(time.Minute))
		return []string{fmt.Sprint(user, at.Unix(), "/", len(slices.Collect(clicks.All(g))))}, nil
	}, Options{Time: EventTime})
	in, out, folder := new(sources.Memory[click]), new(sinks.Memory[string]), t.TempDir()
	write := ticks.Apply(dataframe.NewSession().ReadStream(in, "").WithWatermark("ts", 0).GroupBy("user")).WriteTo(out)
	for i, c := range []click{{"a", second(100)}, {"b", second(110)}, {"late", second(90)}, {"b", second(280)}} {
		must(t, cmp.Or(in.Add(c), runOnce(t, batch.Options{Checkpoint: folder, Parallelism: 1 + 3*i}, write)))
	}
	wantRows(t, out.Rows(), "a160/1 a220/1 a280/1 b170/2 b230/2")
}
