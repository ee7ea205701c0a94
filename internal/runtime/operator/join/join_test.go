package join

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/mbatch-engine/mbatch/internal/data/memory"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/state"
)

// joinRow is a row of either side. Its text is long, so that a key's rows soon fill several pages.
type joinRow struct{ key, time, value int64 }

var joinRowTypes = []*types.Type{types.BigInt, types.Timestamp, types.BigInt, types.String, types.Boolean}

const joinStored = 4 // the last column says whether the row is eligible

func (r joinRow) eligible() bool { return r.value != 0 }

func joinBatch(rows []joinRow, deletes bool) (*vec.Batch, *state.Keys) {
	b, keys := vec.NewBatch(joinRowTypes), &state.Keys{}
	for _, r := range rows {
		for i, value := range []any{r.key, r.time, r.value, strings.Repeat("x", int(r.value*r.value*20)), r.eligible()} {
			b.Columns[i].AppendBoxed(value)
		}
	}
	b.Len, b.Deletes = len(rows), deletes
	keys.Encode(b.Columns[:1], b.Len)
	return b, keys
}

// joinedRow is an output row. A side that is absent is all -1.
type joinedRow struct {
	sides [2]joinRow
	mark  bool
}

var absentRow = joinRow{-1, -1, -1}

// joinResult is what a join's inserts and deletes add up to.
type joinResult struct {
	testing.TB
	spec Spec
	rows map[joinedRow]int
}

func (r *joinResult) Push(b *vec.Batch) error {
	for i := range b.Len {
		row := joinedRow{sides: [2]joinRow{absentRow, absentRow}}
		for place, c := range r.spec.Output {
			switch value := b.Columns[place].Get(i).(type) {
			case bool:
				row.mark = value
			case int64:
				side := &row.sides[c.Side]
				*[]*int64{&side.key, &side.time, &side.value}[c.Place] = value
			}
		}
		if !b.Deletes {
			r.rows[row]++
		} else if r.rows[row]--; r.rows[row] < 0 {
			r.Fatalf("%v is deleted before it is inserted", row)
		} else if r.rows[row] == 0 {
			delete(r.rows, row)
		}
	}
	return nil
}

var joinKinds = []string{"inner", "left", "right", "full", "semi", "anti", "mark"}

// joinOfKind has the residual `left.value < right.value`, if any.
func joinOfKind(t testing.TB, kind string, residual bool) Spec {
	among := func(kinds string) bool { return strings.Contains(kinds, kind) }
	spec := Spec{Pairs: among("inner left right full")}
	for side := range spec.Sides {
		spec.Sides[side].Types = joinRowTypes[:joinStored]
		for place := range joinStored {
			spec.Sides[side].Columns = append(spec.Sides[side].Columns, expr.NewColumnID())
			if place < 3 && (side == Left || spec.Pairs) {
				spec.Output = append(spec.Output, Column{side, place})
			}
		}
	}
	spec.Sides[Left].Matched, spec.Sides[Left].Unmatched = among("semi mark"), among("left full anti mark")
	if spec.Sides[Right].Unmatched = among("right full"); kind == "mark" {
		spec.Output = append(spec.Output, Column{Side: Mark})
	}
	if residual {
		value := func(side int) *expr.Expr { return expr.Column(spec.Sides[side].Columns[2], "value", types.BigInt) }
		var err error
		if spec.Residual, err = (expr.Env{}).Call("<", value(Left), value(Right)); err != nil {
			t.Fatal(err)
		}
	}
	return spec
}

// nestedLoop joins rows in the plainest way. An unmatched row appears only if it is final.
func nestedLoop(spec Spec, rows [2][]joinRow, near func(l, r joinRow) bool, final func(int, joinRow) bool) map[joinedRow]int {
	want, matched := map[joinedRow]int{}, [2]map[joinRow]bool{{}, {}}
	for _, l := range rows[Left] {
		for _, r := range rows[Right] {
			if l.key == r.key && l.eligible() && r.eligible() && (spec.Residual == nil || l.value < r.value) && near(l, r) {
				if matched[Left][l], matched[Right][r] = true, true; spec.Pairs {
					want[joinedRow{sides: [2]joinRow{l, r}}]++
				}
			}
		}
	}
	for side, s := range spec.Sides {
		for _, r := range rows[side] {
			if found := matched[side][r]; found && s.Matched || !found && s.Unmatched && (!r.eligible() || final(side, r)) {
				alone := joinedRow{sides: [2]joinRow{absentRow, absentRow}, mark: found && s.Unmatched}
				alone.sides[side] = r
				want[alone]++
			}
		}
	}
	return want
}

func (r *joinResult) check(want map[joinedRow]int) {
	r.Helper()
	for _, row := range slices.Concat(slices.Collect(maps.Keys(want)), slices.Collect(maps.Keys(r.rows))) {
		if r.rows[row] != want[row] {
			r.Fatalf("got %v %d times, want %d", row, r.rows[row], want[row])
		}
	}
}

// joinRun runs a join as the engine does: in shards, with a checkpoint after each epoch, and perhaps spilling.
type joinRun struct {
	joinResult
	newOperator func(operator.Env) operator.Binary
	clock       expr.Clock
	watermark   int64
	shards      []operator.Binary
	budgets     []*state.Budget
	spills      bool
	log         [4][][]byte // by table
	written     int         // bytes of the last checkpoint
}

func newJoinRun(t testing.TB, spec StreamSpec, newOperator func(operator.Env, StreamSpec) operator.Binary) *joinRun {
	r := &joinRun{joinResult: joinResult{t, spec.Spec, map[joinedRow]int{}}}
	r.newOperator = func(env operator.Env) operator.Binary { return newOperator(env, spec) }
	r.restart(1)
	t.Cleanup(r.close)
	return r
}

func (r *joinRun) must(err error) {
	if err != nil {
		r.Fatal(err)
	}
}

func (r *joinRun) close() {
	for _, budget := range r.budgets {
		budget.Close()
	}
}

func (r *joinRun) spillToFit() {
	for _, budget := range r.budgets {
		r.must(budget.SpillToFit())
	}
}

func (r *joinRun) restart(shards int) {
	now := max(r.clock.Now, 1)
	r.close()
	r.shards, r.budgets, r.clock.Now = nil, nil, 0
	for range shards {
		r.shards = append(r.shards, r.newOperator(operator.Env{Clock: &r.clock, Out: r, Late: func(*vec.Batch, []int32) error { return nil }}))
		if r.spills {
			r.budgets = append(r.budgets, state.NewBudget(state.Space{Memory: memory.NewExactPool(16<<10).ReserveSpillable("join", nil), Folder: r.TempDir()}, r.shards[len(r.shards)-1].Tables()...))
		}
	}
	for place, blocks := range r.log {
		var tables []*state.Table
		for _, shard := range r.shards {
			tables = append(tables, shard.Tables()[place])
		}
		for _, block := range blocks {
			r.must(state.Restore(tables, state.Conversion{Values: state.InPlace(len(tables[0].Layout().Columns))}, block))
		}
	}
	for _, shard := range r.shards {
		_, err := shard.Advance(r.watermark)
		r.must(err)
	}
	r.clock.Now = now
}

func (r *joinRun) push(side int, rows []joinRow, deletes bool) {
	_, all := joinBatch(rows, deletes)
	byShard := make([][]joinRow, len(r.shards))
	for i, hash := range all.Hashes {
		shard := state.Shard(hash, len(r.shards))
		byShard[shard] = append(byShard[shard], rows[i])
	}
	for i, own := range byShard {
		if len(own) > 0 && side == Left {
			r.must(r.shards[i].Process(joinBatch(own, deletes)))
		} else if len(own) > 0 {
			r.must(r.shards[i].ProcessRight(joinBatch(own, deletes)))
		}
	}
	r.spillToFit()
}

func (r *joinRun) endEpoch(watermark int64) {
	r.watermark, r.written = watermark, 0
	for _, shard := range r.shards {
		_, err := shard.Advance(watermark)
		r.must(err)
		r.spillToFit()
		for place, table := range shard.Tables() {
			_, err := table.Checkpoint(false, func(block []byte) error {
				r.log[place], r.written = append(r.log[place], slices.Clone(block)), r.written+len(block)
				return nil
			})
			r.must(err)
		}
	}
	r.clock.Now++
}

func (r *joinRun) entries() (n int) {
	for _, shard := range r.shards {
		for _, table := range shard.Tables() {
			n += table.Len()
		}
	}
	return n
}

func unboundedJoin(spec Spec, deletes bool) StreamSpec {
	s := StreamSpec{Spec: spec, Keys: joinRowTypes[:1], Low: math.MinInt64, High: math.MaxInt64, Deletes: deletes}
	for side := range s.Stored {
		s.Stored[side] = StoredSide{Eligible: joinStored, HasKeys: Absent, EventTime: operator.NoEventTime, Time: Absent, Order: ByArrival}
		if deletes || side == Right && !spec.Pairs {
			s.Stored[side].Order = ByValue
		}
	}
	return s
}

func boundedJoin(spec Spec, low, high int64) StreamSpec {
	s := unboundedJoin(spec, false)
	s.Low, s.High = low, high
	for side, hold := range []int64{high, -low} {
		s.Stored[side] = StoredSide{Eligible: joinStored, HasKeys: Absent, EventTime: 1, Time: 1, Order: ByTime, Evicts: true, Hold: hold}
	}
	return s
}

// randomJoinRows has one hot key, and times from a little before the given one.
func randomJoinRows(random *rand.Rand, from int64) []joinRow {
	rows := make([]joinRow, random.IntN(30))
	for i := range rows {
		rows[i] = joinRow{key: max(0, random.Int64N(12)-6), time: from + random.Int64N(60) - 10, value: random.Int64N(8)}
	}
	return rows
}

func eachJoin(t *testing.T, kinds []string, test func(*testing.T, Spec, *rand.Rand)) {
	for _, kind := range kinds {
		for seed := range uint64(4) {
			t.Run(fmt.Sprint(kind, seed), func(t *testing.T) { test(t, joinOfKind(t, kind, seed%2 == 0), rand.New(rand.NewPCG(seed, 1))) })
		}
	}
}

func (r *joinRun) maybeRestart(random *rand.Rand) {
	if random.IntN(3) == 0 {
		r.spills = random.IntN(2) == 0
		r.restart(1 + random.IntN(3))
	}
}

func anyDistance(_, _ joinRow) bool { return true }
func finalAtOnce(int, joinRow) bool { return true }

func TestUnboundedJoinsEqualANestedLoop(t *testing.T) {
	eachJoin(t, joinKinds, func(t *testing.T, spec Spec, random *rand.Rand) {
		for _, deletes := range []bool{false, true} {
			r := newJoinRun(t, unboundedJoin(spec, deletes), NewStream)
			var live [2][]joinRow
			for range 6 {
				for range 3 {
					side := random.IntN(2)
					if rows := live[side]; deletes && random.IntN(3) == 0 {
						random.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
						kept := random.IntN(len(rows) + 1)
						r.push(side, rows[kept:], true)
						live[side] = rows[:kept]
					} else {
						rows = randomJoinRows(random, 10)
						r.push(side, rows, false)
						live[side] = append(live[side], rows...)
					}
				}
				r.endEpoch(0)
				r.check(nestedLoop(spec, live, anyDistance, finalAtOnce))
				r.maybeRestart(random)
			}
			if deletes {
				r.push(Left, live[Left], true)
				r.push(Right, live[Right], true)
				if r.check(nil); r.entries() != 0 {
					t.Errorf("%d entries are left of no rows", r.entries())
				}
			}
		}
	})
}

func TestIntervalJoinsEqualANestedLoop(t *testing.T) {
	eachJoin(t, joinKinds, func(t *testing.T, spec Spec, random *rand.Rand) {
		low := random.Int64N(30) - 20
		bounded := boundedJoin(spec, low, low+random.Int64N(25))
		r := newJoinRun(t, bounded, NewStream)
		near := func(l, r joinRow) bool { return r.time-l.time >= bounded.Low && r.time-l.time <= bounded.High }
		final := func(side int, row joinRow) bool { return row.time+bounded.Stored[side].Hold <= r.watermark }
		var timely [2][]joinRow
		for range 10 {
			for range 4 {
				side, rows := random.IntN(2), randomJoinRows(random, r.watermark)
				r.push(side, rows, false)
				timely[side] = append(timely[side], slices.DeleteFunc(rows, func(row joinRow) bool { return row.time <= r.watermark })...)
			}
			r.endEpoch(r.watermark + random.Int64N(20))
			r.check(nestedLoop(spec, timely, near, final))
			r.maybeRestart(random)
		}
		r.endEpoch(r.watermark + 100)
		if r.check(nestedLoop(spec, timely, near, final)); r.entries() != 0 {
			t.Errorf("%d entries are left after the watermark has passed all rows", r.entries())
		}
	})
}

func TestTemporalJoinsEqualANestedLoop(t *testing.T) {
	eachJoin(t, joinKinds[:2], func(t *testing.T, spec Spec, random *rand.Rand) {
		temporal := boundedJoin(spec, 0, 0)
		temporal.Stored[Right].Evicts, temporal.Stored[Right].EventTime = false, operator.NoEventTime
		r := newJoinRun(t, temporal, NewTemporal)
		var rows [2][]joinRow
		holding := func(l joinRow) (version joinRow) { // the last to come wins a tie
			for _, v := range rows[Right] {
				if v.key == l.key && v.eligible() && v.time <= l.time && v.time >= version.time {
					version = v
				}
			}
			return version
		}
		for range 10 {
			for range 4 {
				side := random.IntN(2)
				more := slices.DeleteFunc(randomJoinRows(random, r.watermark), func(row joinRow) bool { return row.time <= r.watermark })
				r.push(side, more, false)
				rows[side] = append(rows[side], more...)
			}
			r.endEpoch(r.watermark + random.Int64N(30))
			want := map[joinedRow]int{}
			for _, l := range rows[Left] {
				if l.time <= r.watermark || !l.eligible() {
					for row := range nestedLoop(spec, [2][]joinRow{{l}, {holding(l)}}, anyDistance, finalAtOnce) {
						want[row]++
					}
				}
			}
			r.check(want)
			r.maybeRestart(random)
		}
		if r.endEpoch(r.watermark + 100); r.entries() > 2*6 {
			t.Errorf("%d entries are left of the last versions of 6 keys", r.entries())
		}
	})
}

func TestStaticJoinsEqualANestedLoop(t *testing.T) {
	eachJoin(t, []string{"inner", "left", "semi", "anti", "mark"}, func(t *testing.T, spec Spec, random *rand.Rand) {
		var rows [2][]joinRow
		for i := range 24 {
			rows[i%2] = append(rows[i%2], randomJoinRows(random, 10)...)
		}
		built, _ := joinBatch(rows[Right], false)
		table := NewTable(&vec.Batch{Columns: built.Columns[:joinStored], Len: built.Len}, built.Columns[:1], built.Columns[joinStored])
		result, eligible := &joinResult{t, spec, map[joinedRow]int{}}, expr.NewColumnID()
		join := NewStatic(operator.Env{Input: append(slices.Clip(spec.Sides[Left].Columns), eligible), Out: result}, StaticSpec{
			Spec: spec, Keys: []*expr.Expr{expr.Column(spec.Sides[Left].Columns[0], "key", types.BigInt)},
			Eligible: expr.Column(eligible, "eligible", types.Boolean), Table: func() *Table { return table },
		})
		probes, _ := joinBatch(rows[Left], false)
		if err := join.Push(probes); err != nil {
			t.Fatal(err)
		}
		result.check(nestedLoop(spec, rows, anyDistance, finalAtOnce))
	})
}

func TestHotKeyIsCheckpointedAPageAtATime(t *testing.T) {
	r := newJoinRun(t, boundedJoin(joinOfKind(t, "inner", false), 0, 0), NewStream)
	rows := make([]joinRow, 50_000)
	for i := range rows {
		rows[i] = joinRow{time: int64(i + 1), value: 1}
	}
	r.push(Left, rows, false)
	r.endEpoch(0)
	all := r.written
	r.push(Left, rows[20_000:20_001], false)
	if r.endEpoch(0); r.written > all/50 {
		t.Errorf("one more row wrote %d bytes, and all rows %d", r.written, all)
	}
}

func TestJoinForgetsRowsAfterTheirTTL(t *testing.T) {
	for _, deletes := range []bool{false, true} {
		spec := unboundedJoin(joinOfKind(t, "inner", false), deletes)
		spec.Stored[Left].TTL, spec.Stored[Right].TTL = 2, 2
		r := newJoinRun(t, spec, NewStream)
		left := joinRow{value: 1}
		r.push(Left, slices.Repeat([]joinRow{left}, 200), false)
		for epoch := range int64(3) {
			r.push(Right, []joinRow{{time: epoch, value: 1}}, false)
			r.endEpoch(0)
			r.restart(2)
		}
		if deletes {
			r.push(Left, []joinRow{left}, true) // it has expired, so this takes nothing back
		}
		r.check(map[joinedRow]int{{sides: [2]joinRow{left, {value: 1}}}: 200, {sides: [2]joinRow{left, {time: 1, value: 1}}}: 200})
		r.endEpoch(0)
		if r.endEpoch(0); r.entries() != 0 {
			t.Errorf("%d entries have outlived their time", r.entries())
		}
	}
}

type discard struct{}

func (discard) Push(*vec.Batch) error { return nil }

// BenchmarkIntervalJoin has 20 left rows for each right row, each with one match: of its own key, or all of one key.
func BenchmarkIntervalJoin(b *testing.B) {
	for name, keyOf := range map[string]func(int64) int64{"spread": func(i int64) int64 { return i }, "hot": func(int64) int64 { return 0 }} {
		b.Run(name, func(b *testing.B) {
			join := NewStream(operator.Env{Clock: &expr.Clock{Now: 1}, Out: discard{}}, boundedJoin(joinOfKind(b, "inner", false), -19, 0))
			const chunks, perChunk = 100, 200
			var in [chunks][2]keyedRows
			for chunk := range in {
				var rows [2][]joinRow
				for at := int64(chunk * perChunk * 20); len(rows[Left]) < perChunk*20; at++ {
					row := joinRow{key: keyOf(at / 20), time: at + 1, value: 1}
					if rows[Left] = append(rows[Left], row); at%20 == 0 {
						rows[Right] = append(rows[Right], row)
					}
				}
				for side := range rows {
					in[chunk][side].Batch, in[chunk][side].keys = joinBatch(rows[side], false)
				}
			}
			r := joinRun{joinResult: joinResult{TB: b}}
			for b.Loop() {
				for _, chunk := range in {
					r.must(join.Process(chunk[Left].Batch, chunk[Left].keys))
					r.must(join.ProcessRight(chunk[Right].Batch, chunk[Right].keys))
				}
				for _, watermark := range []int64{1 << 40, 0} {
					_, err := join.Advance(watermark)
					r.must(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*chunks*perChunk*21), "ns/row")
		})
	}
}
