package docs

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/mbatch-engine/mbatch/batch"
	"github.com/mbatch-engine/mbatch/connector"
	. "github.com/mbatch-engine/mbatch/dataframe"
	"github.com/mbatch-engine/mbatch/groupstate"
	"github.com/mbatch-engine/mbatch/internal/tool/broker"
	"github.com/mbatch-engine/mbatch/offsets"
	"github.com/mbatch-engine/mbatch/sinks"
	"github.com/mbatch-engine/mbatch/sources"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func expect[T any](t *testing.T, df DataFrame, want string) {
	t.Helper()
	if rows, err := CollectAs[T](t.Context(), df); err != nil || fmt.Sprint(rows) != want {
		t.Errorf("got %v, %v; want %s", rows, err, want)
	}
}

type Order struct {
	Product string
	Amount  int
}

type Total struct {
	Product string
	Total   int
}

func totalsByMinute(ctx context.Context, brokers []string) error {
	s := NewSession()
	orders := s.ReadStream(sources.Kafka{Brokers: brokers, Topics: []string{"orders"}},
		"product STRING, amount INT, ts TIMESTAMP").WithWatermark("ts", 10*time.Second)
	totals := orders.Where(Col("amount").Gt(0)).
		GroupBy(Window("ts", time.Minute), Col("product")).Agg(Sum("amount").As("total"))
	query, err := batch.Start(ctx, batch.Options{Checkpoint: "ck", Trigger: batch.Every(time.Second)},
		totals.WriteTo(sinks.Parquet{Path: "out"}))
	if err != nil {
		return err
	}
	return query.Wait()
}

func TestTotalsByMinute(t *testing.T) {
	t.Chdir(t.TempDir())
	running, err := broker.Start("127.0.0.1:0", broker.Topic{Name: "orders", Partitions: 1})
	check(err)
	defer running.Close()
	s, brokers := NewSession(), []string{running.Addr()}
	check(s.SQL("SELECT 'tea' AS product, 2 AS amount, timestamp_seconds(id * 40) AS ts FROM range(3)").
		WriteTo(sinks.Kafka{Brokers: brokers, Topic: "orders"}).Run(t.Context()))

	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	written := func() DataFrame { return s.SQL("SELECT * FROM parquet.`out`") }
	go func() {
		for ctx.Err() == nil && written().Err() != nil {
			time.Sleep(20 * time.Millisecond)
		}
		stop()
	}()
	t.Log(totalsByMinute(ctx, brokers))
	expect[Total](t, written(), "[{tea 4}]")
}

func TestTags(t *testing.T) {
	type Order struct {
		ID    int64     `mbatch:"order_id"`
		Price string    `mbatch:"price,DECIMAL(10,2)"`
		Day   time.Time `mbatch:",DATE"`
		Note  *string
		Cache []int `mbatch:"-"`
	}
	orders := FromSlice(NewSession(), []Order{{7, "1.5", time.Unix(0, 0).UTC(), nil, []int{1}}})
	expect[string](t, orders.SelectExpr("to_json(struct(*))"), `[{"order_id":7,"price":1.50,"Day":"1970-01-01"}]`)
}

func TestASinkForSQL(t *testing.T) {
	t.Chdir(t.TempDir())
	ctx, s := t.Context(), NewSession()
	check(FromSlice(s, []Order{{"Rubber duck", 2}, {"tea", 3}}).CreateOrReplaceTempView("Orders"))

	check(s.RegisterSink("RubberOrders", sinks.CSV{Path: "out"}, "product STRING, amount INT", connector.Append))
	writes, err := s.Exec(ctx, "INSERT INTO RubberOrders SELECT product, amount FROM Orders WHERE product LIKE '%Rubber%'")
	if check(err); len(writes) > 0 {
		t.Error("a static insert was left to run")
	}
	expect[Order](t, s.Read(sources.Files{Path: "out", Format: "csv"}, "product STRING, amount INT"), "[{Rubber duck 2}]")
}

func TestTestingAPipeline(t *testing.T) {
	ctx, s := t.Context(), NewSession()

	in, out := new(sources.Memory[Order]), new(sinks.Memory[Total])
	totals := s.ReadStream(in, "").GroupBy("product").Agg(Sum("amount").As("total"))
	query, err := batch.Start(ctx, batch.Options{}, totals.WriteTo(out).OutputMode(connector.Complete))
	check(err)
	check(in.Add(Order{"tea", 2}, Order{"tea", 3}))
	check(query.ProcessAllAvailable(ctx))
	rows := out.Rows()
	if check(query.Stop()); !slices.Equal(rows, []Total{{"tea", 5}}) {
		t.Errorf("got %v", rows)
	}
}

func TestGroupMap(t *testing.T) {
	orders := FromSlice(NewSession(), []Order{{"tea", 2}, {"tea", 3}})

	totals := groupstate.Map(func(product string, orders []Order, state *groupstate.State[int]) (Total, error) {
		for _, order := range orders {
			state.Update(state.Get() + order.Amount)
		}
		return Total{product, state.Get()}, nil
	}, groupstate.Options{})

	df := totals.Apply(orders.GroupBy("product"))
	expect[Total](t, df, "[{tea 5}]")
}

type Click struct {
	Page string
	TS   time.Time
}

var seen = groupstate.NewMapState[string, int]("seen", 24*time.Hour)

func firstVisits(user string, clicks []Click, g *groupstate.Group) (pages []string, err error) {
	for _, click := range clicks {
		n, _ := seen.Get(g, click.Page)
		if seen.Put(g, click.Page, n+1); n == 0 {
			pages = append(pages, user+" found "+click.Page)
		}
	}
	return pages, nil
}

func TestVariables(t *testing.T) {
	tester := groupstate.NewTester(groupstate.Process(firstVisits, nil, groupstate.Options{}), "")
	tester.Add("ann", Click{Page: "home"}, Click{Page: "home"})
	if pages, err := tester.Run(); err != nil || fmt.Sprint(pages) != "[ann found home]" {
		t.Errorf("got %v, %v", pages, err)
	}
}

// sessionize counts a user's clicks until none has come for half an hour.
var sessionize = groupstate.FlatMap(func(_ string, clicks []Click, state *groupstate.State[int]) ([]int, error) {
	if state.HasTimedOut() {
		defer state.Remove()
		return []int{state.Get()}, nil
	}
	state.Update(state.Get() + len(clicks))
	state.SetTimeoutTimestamp(clicks[len(clicks)-1].TS.Add(30 * time.Minute))
	return nil, nil
}, groupstate.Options{Time: groupstate.EventTime})

func TestTheTester(t *testing.T) {
	noon := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

	tester := groupstate.NewTester(sessionize, "ts")
	tester.Add("ann", Click{"home", noon})
	none, err := tester.Run()
	check(err)
	tester.Restart()
	tester.SetWatermark(noon.Add(time.Hour))
	tester.AdvanceClock(time.Minute)
	visits, err := tester.Run()
	if check(err); len(none) > 0 || !slices.Equal(visits, []int{1}) {
		t.Errorf("got %v and then %v", none, visits)
	}
}

func TestAFunctionForEachBatch(t *testing.T) {
	var log []any
	send := func(order Order) { log = append(log, order) }
	save := func(id int64, ranges map[string][]offsets.Range) error {
		log = append(log, id, len(ranges))
		return nil
	}

	sink := sinks.ForeachBatch(func(ctx context.Context, b *sinks.Batch[Order]) error {
		for order, err := range b.Rows() {
			if err != nil {
				return err
			}
			send(order)
		}
		return save(b.ID, b.Ranges())
	})

	in := new(sources.Memory[Order])
	check(in.Add(Order{"tea", 2}))
	query, err := batch.Start(t.Context(), batch.Options{Trigger: batch.AvailableNow()}, NewSession().ReadStream(in, "").WriteTo(sink))
	check(err)
	if check(query.Wait()); fmt.Sprint(log) != "[{tea 2} 0 1]" {
		t.Errorf("got %v", log)
	}
}
