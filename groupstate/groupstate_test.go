package groupstate

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/mbatch-engine/mbatch/batch"
	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/dataframe"
	"github.com/mbatch-engine/mbatch/sinks"
	"github.com/mbatch-engine/mbatch/sources"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

// wantRows compares rows in any order, by their text.
func wantRows[T any](t *testing.T, rows []T, want string) {
	t.Helper()
	var texts []string
	for _, row := range rows {
		texts = append(texts, fmt.Sprint(row))
	}
	if slices.Sort(texts); strings.Join(texts, " ") != want {
		t.Errorf("got %v, want %s", texts, want)
	}
}

func wantRun[K, In, Out any](t *testing.T, tester *Tester[K, In, Out], want string) {
	t.Helper()
	rows, err := tester.Run()
	must(t, err)
	wantRows(t, rows, want)
}

type sale struct {
	User   string
	Amount int
}

func total(user string, sales []sale, state *State[int]) (sale, error) {
	for _, s := range sales {
		if s.Amount < 0 {
			return sale{}, io.ErrNoProgress
		}
		state.Update(state.Get() + 100/(100/s.Amount))
	}
	return sale{user, state.Get()}, nil
}

func TestProcessingTimeTimeouts(t *testing.T) {
	tester := NewTester(Map(func(key string, rows []int, state *State[int]) (string, error) {
		if len(rows) > 0 && rows[0] > 0 {
			state.Update(rows[0])
			state.SetTimeoutDuration(time.Minute)
		}
		return fmt.Sprint(key, state.Get(), state.HasTimedOut()), nil
	}, Options{Time: ProcessingTime}), "")
	tester.Add("a", 1)
	tester.Add("b", 2)
	tester.Add("c", 3)
	wantRun(t, tester, "a1 false b2 false c3 false")
	tester.AdvanceClock(time.Minute)
	tester.Add("c", 0)
	wantRun(t, tester, "c3 false")
	tester.Restart()
	tester.AdvanceClock(time.Microsecond)
	tester.Add("b", 4)
	wantRun(t, tester, "a1 true b4 false")
	tester.Add("a", 0)
	wantRun(t, tester, "a1 false")
}

func TestTheClockAloneStartsABatch(t *testing.T) {
	in, fired := new(sources.Memory[string]), make(chan string, 1)
	function := FlatMap(func(key string, _ []struct{}, state *State[bool]) ([]string, error) {
		if state.HasTimedOut() {
			fired <- key
		} else {
			state.SetTimeoutDuration(time.Millisecond)
		}
		return nil, nil
	}, Options{Time: ProcessingTime})
	write := function.Apply(dataframe.NewSession().ReadStream(in, "").GroupBy("value")).WriteTo(sinks.Blackhole{})
	query, err := batch.Start(t.Context(), batch.Options{Log: quiet}, write)
	must(t, cmp.Or(err, in.Add("a")))
	select {
	case <-fired:
	case <-time.After(time.Minute):
		t.Error("the timeout did not fire")
	}
	must(t, query.Stop())
}

func TestAFailureNamesTheKeyAndCommitsNothing(t *testing.T) {
	in, out, options := new(sources.Memory[sale]), new(sinks.Memory[sale]), batch.Options{Checkpoint: t.TempDir()}
	sales := dataframe.NewSession().ReadStream(in, "")
	run := func(sales dataframe.DataFrame) error {
		return runOnce(t, options, Map(total, Options{}).Apply(sales.GroupBy("user")).WriteTo(out))
	}
	must(t, cmp.Or(in.Add(sale{"ann", 1}), run(sales), in.Add(sale{"ann", 2}, sale{"bob", 0}, sale{"cy", -1})))
	wantError(t, run(sales.Where("amount >= 0")), "groupstate.total failed for the key (bob)", "divide by zero", "groupstate_test.go:")
	if err := run(sales.Where("amount != 0")); !errors.Is(err, io.ErrNoProgress) {
		t.Errorf("got %v", err)
	}
	must(t, run(sales.Where("amount > 0")))
	wantRows(t, out.Rows(), "{ann 1} {ann 3}")

	tester := NewTester(Map(total, Options{}), "")
	tester.Add("ann", sale{Amount: 5})
	tester.Add("bob", sale{})
	_, err := tester.Run()
	wantError(t, err, "(bob)")
	tester.Add("ann", sale{Amount: 1})
	wantRun(t, tester, "{ann 1}")
}

func TestInitialStateIsReadOnce(t *testing.T) {
	s, in, out := dataframe.NewSession(), new(sources.Memory[sale]), new(sinks.Memory[sale])
	function := Map(total, Options{}).WithInitialState(dataframe.FromSlice(s, []sale{{"ann", 10}, {"bob", 20}}).GroupBy("user"))
	write, options := function.Apply(s.ReadStream(in, "").GroupBy("user")).WriteTo(out), batch.Options{Checkpoint: t.TempDir()}
	must(t, cmp.Or(in.Add(sale{"ann", 1}, sale{"cy", 1}), runOnce(t, options, write)))
	wantRows(t, out.Rows(), "{ann 11} {bob 20} {cy 1}")
	out.Clear()
	must(t, cmp.Or(in.Add(sale{"bob", 2}), runOnce(t, options, write)))
	wantRows(t, out.Rows(), "{bob 22}")

	static, err := dataframe.CollectAs[sale](t.Context(), function.Apply(s.Read(in, "").GroupBy("user")))
	must(t, err)
	wantRows(t, static, "{ann 11} {bob 22} {cy 1}")

	tester := NewTester(function, "")
	wantRun(t, tester, "{ann 10} {bob 20}")
	tester.Restart()
	wantRun(t, tester, "")
	_, err = NewTester(function.WithInitialState(dataframe.FromSlice(s, []sale{{"a", 1}, {"a", 2}}).GroupBy("user")), "").Run()
	wantError(t, err, "the key (a) more than once")
}

func TestUpdateByKeyCallsEveryKey(t *testing.T) {
	decay := UpdateByKey(func(_ string, amounts []int, before *int) (*int, error) {
		after := 0
		if before != nil {
			after = *before / 2
		}
		for _, amount := range amounts {
			after += amount
		}
		return map[bool]*int{true: &after}[after > 0], nil
	})
	in, out, options := new(sources.Memory[sale]), new(sinks.Memory[KeyState[string, int]]), batch.Options{Checkpoint: t.TempDir()}
	write := decay.Apply(dataframe.NewSession().ReadStream(in, "").GroupBy("user")).OrderBy("state").WriteTo(out).OutputMode(connector.Complete)
	for _, step := range []struct {
		sale sale
		want string
	}{{sale{"a", 2}, "{a 2}"}, {sale{"b", 8}, "{a 1} {b 8}"}, {sale{"b", 1}, "{b 5}"}} {
		must(t, cmp.Or(in.Add(step.sale), runOnce(t, options, write)))
		wantRows(t, out.Rows(), step.want)
	}
}

func TestStateSurvivesAChangeOfItsType(t *testing.T) {
	type before struct {
		Gone  []string
		Count int32
		Last  string
	}
	type after struct {
		Latest string `mbatch:"last"`
		Added  float64
		Count  int64
	}
	tester := NewTester(Map(func(_ int, _ []int, state *State[before]) (string, error) {
		state.Update(before{[]string{"x"}, 7, "z"})
		return "", nil
	}, Options{}), "")
	tester.Add(1, 1)
	wantRun(t, tester, "")
	tester.RestartWith(Map(func(_ int, _ []int, state *State[after]) (string, error) { return fmt.Sprint(state.Get()), nil }, Options{}))
	tester.Add(1, 1)
	wantRun(t, tester, "{z 0 7}")
	tester.RestartWith(Map(func(_ int, _ []int, state *State[struct{ Last int }]) (string, error) {
		return fmt.Sprint(state.Get()), nil
	}, Options{}))
	tester.Add(1, 1)
	_, err := tester.Run()
	wantError(t, err, "for the key (1)", "string in the field Last")
}

type click struct {
	User string
	TS   time.Time
}

func TestWindowsFollowAnOutputEventTime(t *testing.T) {
	emitTimeout := func(offset time.Duration) Function[string, click, click] {
		return FlatMap(func(user string, clicks []click, state *State[time.Time]) ([]click, error) {
			if state.HasTimedOut() {
				return []click{{user, state.Get().Add(offset)}}, nil
			}
			state.Update(clicks[0].TS.Add(10 * time.Second))
			state.SetTimeoutTimestamp(state.Get())
			return nil, nil
		}, Options{Time: EventTime, OutputEventTime: "ts"})
	}
	in, out, options := new(sources.Memory[click]), new(sinks.Memory[int]), batch.Options{Checkpoint: t.TempDir()}
	clicks := dataframe.NewSession().ReadStream(in, "").WithWatermark("ts", 0)
	write := emitTimeout(0).Apply(clicks.GroupBy("user")).GroupBy(dataframe.Window("ts", time.Minute)).Count().Select("count").WriteTo(out)
	// The watermark stops exactly at ann's timeout, whose row must then not be late.
	for _, c := range []click{{"ann", second(100)}, {"bob", second(101)}, {"cy", second(110)}, {"di", second(500)}} {
		must(t, cmp.Or(in.Add(c), runOnce(t, options, write)))
	}
	wantRows(t, out.Rows(), "1 2")

	tester := NewTester(emitTimeout(-time.Hour), "ts")
	tester.Add("ann", click{TS: second(10000)})
	tester.SetWatermark(second(10000))
	wantRun(t, tester, "")
	tester.SetWatermark(second(20000))
	_, err := tester.Run()
	wantError(t, err, "(ann)", "EMITTING_ROWS_OLDER_THAN_WATERMARK")
}

func TestArrowRows(t *testing.T) {
	s := dataframe.NewSession()
	onlyNew := FlatMap(func(_ string, rows []arrow.Record, state *State[int64]) ([]arrow.Record, error) {
		if amounts := rows[0].Column(1).(*array.Int64); amounts.Value(0) > state.Get() {
			state.Update(amounts.Value(0))
			return []arrow.Record{rows[0].NewSlice(0, 1)}, nil
		}
		return nil, nil
	}, Options{OutputSchema: "user STRING, amount BIGINT"})
	sales := dataframe.FromSlice(s, []sale{{"ann", 1}, {"bob", 2}, {"ann", 3}})
	must(t, cmp.Or(onlyNew.Register(s, "first_sale"), sales.CreateOrReplaceTempView("sales")))
	rows, err := dataframe.CollectAs[sale](t.Context(), s.SQL("SELECT * FROM first_sale(TABLE(sales) PARTITION BY user ORDER BY -amount)"))
	must(t, err)
	wantRows(t, rows, "{ann 3} {bob 2}")

	rows, err = dataframe.CollectAs[sale](t.Context(), s.SQL("SELECT s.* FROM sales s JOIN first_sale(TABLE(sales) PARTITION BY user) USING (amount)"))
	must(t, err)
	wantRows(t, rows, "{ann 1} {bob 2}")

	records, err := sales.Collect(t.Context())
	must(t, err)
	tester := NewTester(onlyNew, "")
	for _, want := range []int{1, 0} {
		tester.Add("all", records...)
		if emitted, err := tester.Run(); err != nil || len(emitted) != want {
			t.Errorf("got %v and %v", emitted, err)
		}
	}
	_, err = onlyNew.Apply(sales.SelectExpr("1 AS other", "amount", "user").Select("other", "amount").GroupBy(dataframe.Lit("k"))).Collect(t.Context())
	wantError(t, err, "for the column user", "int32")
}

func TestKeys(t *testing.T) {
	type key struct {
		Odd  bool
		User *string
	}
	s := dataframe.NewSession()
	count := Map(func(k key, rows []struct{}, _ *State[int]) (string, error) {
		return fmt.Sprint(k.Odd, k.User == nil, len(rows)), nil
	}, Options{})
	all := Map(func(_ struct{}, ids []int, _ *State[int]) (bool, error) {
		return len(ids) == 9000 && slices.IsSorted(ids), nil
	}, Options{})
	rows := s.SQL("SELECT id, if(id < 4, NULL, 'a') AS user FROM range(9000)")
	texts, err := dataframe.CollectAs[string](t.Context(), count.Apply(rows.GroupBy("user", dataframe.Expr("id % 2 = 1 AS odd"))))
	must(t, err)
	wantRows(t, texts, "false false 4498 false true 2 true false 4498 true true 2")
	inOrder, err := dataframe.CollectAs[bool](t.Context(), all.Apply(rows.Select("id").GroupBy()))
	must(t, err)
	wantRows(t, inOrder, "true")
}

func TestRefusals(t *testing.T) {
	s := dataframe.NewSession()
	sales, function := s.ReadStream(new(sources.Memory[sale]), ""), Map(total, Options{})
	must(t, cmp.Or(function.Register(s, "total"), sales.CreateOrReplaceTempView("sales")))
	for want, df := range map[string]dataframe.DataFrame{
		"its input has none":     Map(total, Options{Time: EventTime}).Apply(sales.GroupBy("user")),
		"needs Options.Time":     Map(total, Options{OutputEventTime: "ts"}).Apply(sales.GroupBy("user")),
		"no column `Amount`":     function.Apply(sales.Drop("amount").GroupBy("user")),
		"takes one column":       function.Apply(sales.GroupBy("user", "amount")),
		"not of Rollup":          function.Apply(sales.Rollup("user")),
		"state that is a stream": function.WithInitialState(sales.GroupBy("user")).Apply(sales.GroupBy("user")),
		"cannot be state":        Map(func(string, []int, *State[any]) (int, error) { return 0, nil }, Options{}).Apply(sales.GroupBy("user")),
		"was not made by Map":    Function[int, int, int]{}.Apply(sales.GroupBy("user")),
		"PARTITION BY key":       s.SQL("SELECT * FROM total(TABLE(sales))"),
		"a stateful step after":  function.Apply(sales.GroupBy("user").Agg(dataframe.Sum("amount").As("amount")).GroupBy("user")),
	} {
		wantError(t, runOnce(t, batch.Options{}, df.WriteTo(sinks.Blackhole{}).OutputMode(connector.Update)), want)
	}
	explained, err := s.SQL("SELECT t.u FROM total(TABLE(sales) PARTITION BY user) AS t(u, n)").Explain()
	if must(t, err); !strings.Contains(explained, "GroupState total(") || !strings.Contains(explained, "for each (user)") {
		t.Errorf("got the plan %s", explained)
	}
}
