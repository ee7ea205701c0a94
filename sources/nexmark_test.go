package sources_test

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mbatch-engine/mbatch/batch"
	"github.com/mbatch-engine/mbatch/dataframe"
	"github.com/mbatch-engine/mbatch/sinks"
	"github.com/mbatch-engine/mbatch/sources"
)

// askNexmark returns the one number of a query over the first events.
func askNexmark(t *testing.T, events, seed int64, query string) float64 {
	t.Helper()
	s := dataframe.NewSession()
	for _, table := range []string{"person", "auction", "bid"} {
		if err := s.Read(sources.Nexmark{Table: table, Events: events, Seed: seed}, "").CreateOrReplaceTempView(table); err != nil {
			t.Fatal(err)
		}
	}
	rows, err := dataframe.CollectAs[struct{ N float64 }](t.Context(), s.SQL("SELECT CAST(("+query+") AS DOUBLE) AS n"))
	if err != nil {
		t.Fatal(err)
	}
	return rows[0].N
}

func TestNexmarkFollowsTheModel(t *testing.T) {
	for _, c := range []struct {
		query       string
		least, most float64
	}{
		{"SELECT count(DISTINCT id) FROM person", 2001, 2001},
		{"SELECT count(DISTINCT id) FROM auction", 6002, 6002},
		{"SELECT max(id) FROM auction", 7001, 7001},
		{"SELECT count(*) FROM bid", 92_000, 92_000},
		{"SELECT unix_millis(max(dateTime)) - unix_millis(TIMESTAMP '2025-01-01') FROM bid", 9999, 9999},
		{"SELECT avg(16 + length(concat(name, emailAddress, creditCard, city, state, extra))) FROM person", 196, 204},
		{"SELECT avg(56 + length(concat(itemName, description, extra))) FROM auction", 496, 504},
		{"SELECT avg(32 + length(extra)) FROM bid", 99, 101},
		{"SELECT avg(int(auction % 100 = 0)) FROM bid", 0.49, 0.52},
		{"SELECT avg(int(bidder % 100 = 1)) FROM bid", 0.74, 0.77},
		{"SELECT avg(int(seller % 100 = 0)) FROM auction", 0.73, 0.77},
		{"SELECT avg(int(channel LIKE 'channel-%')) FROM bid", 0.49, 0.51},
		{"SELECT avg(int(url LIKE concat('%&channel_id=', substr(channel, 9)))) FROM bid", 0.44, 0.46},
		{"SELECT count(DISTINCT url) - count(DISTINCT channel) FROM bid", 0, 0},
		{"SELECT avg(log10(price)) FROM bid", 4.97, 5.03},
		{"SELECT count(*) FROM bid WHERE price NOT BETWEEN 100 AND 100000000 OR extra NOT RLIKE '^[a-z]+$'", 0, 0},
		{"SELECT count(*) FROM auction WHERE reserve <= initialBid OR expires <= dateTime OR category NOT BETWEEN 10 AND 14", 0, 0},
		{"SELECT avg(unix_millis(expires) - unix_millis(dateTime)) FROM auction", 160, 173},
	} {
		if got := askNexmark(t, 100_003, 0, c.query); got < c.least || got > c.most {
			t.Errorf("%s gives %v, want %v to %v", c.query, got, c.least, c.most)
		}
	}
}

func TestNexmarkSeedChoosesTheValues(t *testing.T) {
	const query = "SELECT sum(hash(*)) FROM bid"
	if a, b := askNexmark(t, 1000, 1, query), askNexmark(t, 1000, 2, query); a == b {
		t.Errorf("two seeds both give %v", a)
	}
}

func drainNexmark(t *testing.T, source sources.Nexmark, columns string, options batch.Options) ([]string, error) {
	var out strings.Builder
	write := dataframe.NewSession().ReadStream(source, "").SelectExpr(columns).
		WriteTo(sinks.Console{Options: map[string]string{"format": "json"}, Out: &out})
	options.Trigger, options.Log = batch.AvailableNow(), slog.New(slog.DiscardHandler)
	query, err := batch.Start(t.Context(), options, write)
	if err == nil {
		err = query.Wait()
	}
	var rows []string
	for line := range strings.Lines(out.String()) {
		_, row, _ := strings.Cut(line, `"row":`)
		rows = append(rows, row)
	}
	return rows, err
}

func TestNexmarkRowsDoNotDependOnHowTheyAreRead(t *testing.T) {
	for _, table := range []string{"person", "auction", "bid"} {
		want, err := drainNexmark(t, sources.Nexmark{Table: table, Events: 6000}, "*", batch.Options{Parallelism: 1})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		options := batch.Options{Checkpoint: t.TempDir(), Parallelism: 3}
		for _, events := range []int64{1, 3, 4, 51, 52, 777, 6000} {
			rows, err := drainNexmark(t, sources.Nexmark{Table: table, Events: events}, "*", options)
			if got = append(got, rows...); err != nil {
				t.Fatal(err)
			}
		}
		alone, err := drainNexmark(t, sources.Nexmark{Table: table, Events: 6000}, "extra", batch.Options{Parallelism: 1})
		if err != nil || len(alone) != len(want) || !strings.HasSuffix(want[len(want)-1], alone[len(alone)-1][1:]) {
			t.Errorf("%s: a column that is read alone differs: %v", table, err)
		}
		slices.Sort(got)
		if slices.Sort(want); !slices.Equal(got, want) {
			t.Errorf("%s: %d rows over restarts differ from %d in one run", table, len(got), len(want))
		}
	}
}

func TestNexmarkPaceHoldsEventsBack(t *testing.T) {
	start := time.Now()
	source := sources.Nexmark{Table: "person", Options: map[string]string{"paced": "true", "eventsPerSecond": "50"}}
	rows, err := drainNexmark(t, source, "id", batch.Options{})
	if due := int(time.Since(start)/time.Second) + 1; err != nil || len(rows) > due {
		t.Errorf("%d persons came, and %d were due: %v", len(rows), due, err)
	}
}

func TestNexmarkMistakes(t *testing.T) {
	for want, source := range map[string]sources.Nexmark{
		"it is required, and is one of auction, bid, person": {},
		"'bids' is not one of":                               {Table: "bids"},
		"is not a time such as":                              {Table: "bid", Options: map[string]string{"startTime": "noon"}},
		"the most is":                                        {Table: "bid", Options: map[string]string{"eventsPerSecond": "2000000000"}},
		"cannot be drained":                                  {Table: "bid"},
	} {
		if _, err := drainNexmark(t, source, "*", batch.Options{}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%+v gives %v, want %q", source, err, want)
		}
	}
}

func BenchmarkNexmarkBids(b *testing.B) {
	write := dataframe.NewSession().ReadStream(sources.Nexmark{Table: "bid", Events: int64(b.N)}, "").WriteTo(sinks.Blackhole{})
	query, err := batch.Start(b.Context(), batch.Options{Trigger: batch.AvailableNow(), Parallelism: 1, Log: slog.New(slog.DiscardHandler)}, write)
	if err == nil {
		err = query.Wait()
	}
	if err != nil {
		b.Fatal(err)
	}
}
