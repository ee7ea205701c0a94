package groupstate_test

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/mbatch-engine/mbatch/dataframe"
	"github.com/mbatch-engine/mbatch/groupstate"
)

type Order struct {
	Product string
	Amount  int
}

func ExampleMap() {
	totals := groupstate.Map(func(product string, orders []Order, state *groupstate.State[int]) (Order, error) {
		for _, order := range orders {
			state.Update(state.Get() + order.Amount)
		}
		return Order{product, state.Get()}, nil
	}, groupstate.Options{})

	orders := dataframe.FromSlice(dataframe.NewSession(), []Order{{"tea", 2}, {"rice", 7}, {"tea", 3}})
	fmt.Println(dataframe.CollectAs[Order](context.Background(), totals.Apply(orders.GroupBy("product")).OrderBy("amount")))
	// Output: [{tea 5} {rice 7}] <nil>
}

// A device that has been silent for a minute is reported, also after a restart.
func ExampleTester() {
	watch := groupstate.FlatMap(func(device string, charges []int, state *groupstate.State[int]) ([]string, error) {
		if state.HasTimedOut() {
			last := state.Get()
			state.Remove()
			return []string{fmt.Sprint(device, " went silent at ", last, "%")}, nil
		}
		state.Update(charges[len(charges)-1])
		state.SetTimeoutDuration(time.Minute)
		return nil, nil
	}, groupstate.Options{Time: groupstate.ProcessingTime})

	tester := groupstate.NewTester(watch, "")
	tester.Add("pump", 80, 12)
	fmt.Println(tester.Run())
	tester.Restart()
	tester.AdvanceClock(2 * time.Minute)
	fmt.Println(tester.Run())
	// Output:
	// [] <nil>
	// [pump went silent at 12%] <nil>
}

// Each search is kept for an hour.
func ExampleProcess() {
	recent := groupstate.NewListState[string]("recent", time.Hour)
	history := groupstate.Process(func(_ string, searches []string, g *groupstate.Group) ([]string, error) {
		recent.Append(g, searches...)
		return slices.Collect(recent.All(g)), nil
	}, nil, groupstate.Options{})

	tester := groupstate.NewTester(history, "")
	for _, search := range []string{"tea", "rice", "salt"} {
		tester.Add("ann", search)
		fmt.Println(tester.Run())
		tester.AdvanceClock(40 * time.Minute)
	}
	// Output:
	// [tea] <nil>
	// [tea rice] <nil>
	// [rice salt] <nil>
}
