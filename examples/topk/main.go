// Topk keeps the two best-selling products of each shop, and prints them whenever the shop has sold something.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/mbatch-engine/mbatch/batch"
	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/dataframe"
	"github.com/mbatch-engine/mbatch/groupstate"
	"github.com/mbatch-engine/mbatch/sinks"
	"github.com/mbatch-engine/mbatch/sources"
)

const k = 2

type sale struct {
	Shop, Product string
	Units         uint32
}

type seller struct {
	Product string
	Units   int
}

type ranking struct {
	Shop string
	Top  []seller
}

var (
	totals  = groupstate.NewMapState[string, int]("totals", groupstate.NoTTL)
	leaders = groupstate.NewValueState[[]seller]("leaders", groupstate.NoTTL)
)

// rank touches only the products that were sold. Totals only rise, so no other product can enter the top.
func rank(shop string, sales []sale, g *groupstate.Group) ([]ranking, error) {
	top, _ := leaders.Get(g)
	for _, s := range sales {
		total, _ := totals.Get(g, s.Product)
		total += int(s.Units)
		totals.Put(g, s.Product, total)
		top = slices.DeleteFunc(top, func(leader seller) bool { return leader.Product == s.Product })
		top = append(top, seller{s.Product, total})
		slices.SortStableFunc(top, func(a, b seller) int { return cmp.Compare(b.Units, a.Units) })
		top = top[:min(len(top), k)]
	}
	leaders.Update(g, top)
	return []ranking{{shop, top}}, nil
}

func main() {
	ctx, in, out := context.Background(), new(sources.Memory[sale]), new(sinks.Memory[ranking])
	rankings := groupstate.Process(rank, nil, groupstate.Options{}).Apply(dataframe.NewSession().ReadStream(in, "").GroupBy("shop"))
	query, err := batch.Start(ctx, batch.Options{}, rankings.WriteTo(out).OutputMode(connector.Update))
	if err != nil {
		log.Fatal(err)
	}
	for _, sales := range [][]sale{
		{{"north", "tea", 5}, {"north", "rice", 3}, {"north", "salt", 2}},
		{{"north", "salt", 4}},
	} {
		if err := cmp.Or(in.Add(sales...), query.ProcessAllAvailable(ctx)); err != nil {
			log.Fatal(err)
		}
		fmt.Println(out.Rows())
		out.Clear()
	}
	if err := query.Stop(); err != nil {
		log.Fatal(err)
	}
}
