// Fraud raises an alert when a card that was tried with a tiny payment makes a large one within a minute.
// A timer ends the suspicion. The payments here come from memory; a real job would read sources.Kafka.
package main

import (
	"context"
	"log"
	"time"

	"github.com/mbatch-engine/mbatch/batch"
	"github.com/mbatch-engine/mbatch/dataframe"
	"github.com/mbatch-engine/mbatch/groupstate"
	"github.com/mbatch-engine/mbatch/sinks"
	"github.com/mbatch-engine/mbatch/sources"
)

type payment struct {
	Card  string
	Cents int
	TS    time.Time
}

var suspectUntil = groupstate.NewValueState[time.Time]("suspect until", groupstate.NoTTL)

var detect = groupstate.Process(onPayments, onTimer, groupstate.Options{Time: groupstate.EventTime})

func onPayments(_ string, payments []payment, g *groupstate.Group) (alerts []payment, err error) {
	for _, p := range payments {
		until, suspect := suspectUntil.Get(g)
		if suspect && p.Cents >= 500_00 && p.TS.Before(until) {
			alerts = append(alerts, p)
		}
		if p.Cents < 1_00 {
			g.DeleteTimer(until)
			until = p.TS.Add(time.Minute)
			suspectUntil.Update(g, until)
			g.SetTimer(until)
		}
	}
	return alerts, nil
}

func onTimer(_ string, _ time.Time, g *groupstate.Group) ([]payment, error) {
	suspectUntil.Clear(g)
	return nil, nil
}

func main() {
	noon, in := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC), new(sources.Memory[payment])
	err := in.Add(
		payment{"A", 10, noon}, payment{"B", 20, noon},
		payment{"A", 900_00, noon.Add(20 * time.Second)}, payment{"B", 900_00, noon.Add(time.Hour)},
	)
	if err != nil {
		log.Fatal(err)
	}
	payments := dataframe.NewSession().ReadStream(in, "").WithWatermark("ts", 5*time.Second)
	alerts := detect.Apply(payments.GroupBy("card")).Select("card", "cents").WriteTo(sinks.Console{Format: "json"})
	query, err := batch.Start(context.Background(), batch.Options{Trigger: batch.AvailableNow()}, alerts)
	if err == nil {
		err = query.Wait()
	}
	if err != nil {
		log.Fatal(err)
	}
}
