package dataframe_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/dataframe"
	"github.com/mbatch-engine/mbatch/sources"
)

type userKey struct{ ID int32 }

type userRow struct {
	ID   int32
	Name string
}

// lookUp runs a query whose table users is a function, and returns its one column.
func lookUp(t *testing.T, query string, how connector.LookupOptions, find func(context.Context, userKey) ([]userRow, error)) ([]string, error) {
	s := dataframe.NewSession()
	if err := s.Read(sources.Lookup(find, how), "").CreateOrReplaceTempView("users"); err != nil {
		t.Fatal(err)
	}
	return textsOf(t, s.SQL(query))
}

func textsOf(t *testing.T, df dataframe.DataFrame) (texts []string, err error) {
	rows, err := dataframe.CollectAs[struct{ Text string }](t.Context(), df)
	for _, row := range rows {
		texts = append(texts, row.Text)
	}
	return texts, err
}

// asMany gives the key n that many rows.
func asMany(_ context.Context, key userKey) (rows []userRow, _ error) {
	for i := range key.ID {
		rows = append(rows, userRow{key.ID, fmt.Sprint("u", i)})
	}
	return rows, nil
}

func TestLookupJoins(t *testing.T) {
	const left = "SELECT concat_ws(':', n, u.name) AS text FROM VALUES (2), (0), (NULL), (1), (5000000000) AS o(n) "
	for join, want := range map[string][]string{
		"JOIN users FOR SYSTEM_TIME AS OF PROCTIME() u ON u.id = n":                           {"2:u0", "2:u1", "1:u0"},
		"LEFT JOIN users FOR SYSTEM_TIME AS OF PROCTIME() u ON n = u.id":                      {"2:u0", "2:u1", "0", "", "1:u0", "5000000000"},
		"LEFT JOIN users FOR SYSTEM_TIME AS OF PROCTIME() AS u ON n = u.id AND u.name > 'u0'": {"2:u1", "0", "", "1", "5000000000"},
	} {
		if got, err := lookUp(t, left+join, connector.LookupOptions{}, asMany); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %q, %v", join, got, err)
		}
	}
	for query, want := range map[string]string{
		left + "JOIN users FOR SYSTEM_TIME AS OF PROCTIME() u ON u.id > n": "is asked by `ID`",
		"SELECT name AS text FROM users":                                   "can only be asked by key",
	} {
		if _, err := lookUp(t, query, connector.LookupOptions{}, asMany); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", query, err)
		}
	}
}

const manyLookups = "SELECT name AS text FROM range(100000) r JOIN users FOR SYSTEM_TIME AS OF PROCTIME() u ON u.id = r.id % 20"

func TestRequestsAreBoundedSharedAndCached(t *testing.T) {
	for name, c := range map[string]struct {
		how        connector.LookupOptions
		isOnceEach bool
	}{
		"cached":    {connector.LookupOptions{Concurrency: 4, CacheSize: 20}, true},
		"too small": {connector.LookupOptions{Concurrency: 4, CacheSize: 5}, false},
		"expired":   {connector.LookupOptions{Concurrency: 4, CacheSize: 20, CacheTTL: time.Nanosecond}, false},
	} {
		var calls, running atomic.Int64
		var together sync.WaitGroup
		together.Add(4)
		got, err := lookUp(t, manyLookups, c.how, func(_ context.Context, key userKey) ([]userRow, error) {
			defer running.Add(-1)
			if running.Add(1) > 4 {
				return nil, errors.New("too many at once")
			}
			if calls.Add(1) <= 4 { // the first four only end if they run together
				together.Done()
				together.Wait()
			}
			return []userRow{{key.ID, fmt.Sprint(key.ID)}}, nil
		})
		if err != nil || len(got) != 100000 || got[99999] != "19" || (calls.Load() == 20) != c.isOnceEach || calls.Load() > 20*25 {
			t.Errorf("%s: %d rows from %d calls, %v", name, len(got), calls.Load(), err)
		}
	}
}

func TestFailedRequestsAreRetriedAndNeverBecomeNull(t *testing.T) {
	const query = "SELECT nvl(name, 'miss') AS text FROM VALUES (1) o(n) LEFT JOIN users FOR SYSTEM_TIME AS OF PROCTIME() u ON u.id = n"
	for tries, want := range map[int]string{2: "failed 2 times", 3: ""} {
		var calls atomic.Int64
		how := connector.LookupOptions{Tries: tries, Timeout: 20 * time.Millisecond}
		got, err := lookUp(t, query, how, func(ctx context.Context, key userKey) ([]userRow, error) {
			switch calls.Add(1) {
			case 1:
				return nil, errors.New("down")
			case 2:
				<-ctx.Done()
				return nil, ctx.Err()
			}
			return asMany(ctx, key)
		})
		if want == "" && (err != nil || got[0] != "u0") || want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("with %d tries: %q, %v", tries, got, err)
		}
	}
}

func TestMapAsyncKeepsOrderUnlessTold(t *testing.T) {
	type text struct{ Text string }
	for _, unordered := range []bool{false, true} {
		passed := make(chan struct{})
		waitFor := map[bool]<-chan time.Time{false: time.After(50 * time.Millisecond)}[unordered]
		slowFirst := func(_ context.Context, row struct{ ID int64 }) (text, error) {
			if row.ID == 0 {
				select {
				case <-passed:
				case <-waitFor:
				}
			}
			return text{fmt.Sprint(row.ID)}, nil
		}
		df := dataframe.MapAsync(dataframe.NewSession().SQL("SELECT id FROM range(3)"), slowFirst, connector.LookupOptions{Unordered: unordered})
		got, err := textsOf(t, dataframe.Map(df, func(row text) (text, error) {
			if row.Text == "2" {
				close(passed)
			}
			return row, nil
		}))
		if err != nil || len(got) != 3 || slices.IsSorted(got) == unordered {
			t.Errorf("unordered %v: %q, %v", unordered, got, err)
		}
	}
}

func TestHTTPLookupEscapesItsKeys(t *testing.T) {
	var failures atomic.Int64
	mux := http.NewServeMux()
	mux.HandleFunc("/users/{name}", func(w http.ResponseWriter, r *http.Request) {
		switch name := r.PathValue("name"); {
		case name != r.URL.Query().Get("again") || len(r.URL.Query()) != 1 || name == "broken" || failures.Add(1) == 1:
			http.Error(w, "no", http.StatusServiceUnavailable)
		case name == "nobody":
			http.NotFound(w, r)
		case name == "twins":
			fmt.Fprint(w, `[{"size":1},{"size":2}]`)
		default:
			fmt.Fprintf(w, `{"size":%d}`, len(name))
		}
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	s := dataframe.NewSession()
	table := "CREATE TABLE users (name STRING, size INT, twice AS nvl(size, 0) * 2) WITH ('connector' = 'http', 'retries' = '1', 'url' = '%s')"
	if _, err := s.Exec(t.Context(), fmt.Sprintf(table, server.URL+"/users/{name}?again={name}")); err != nil {
		t.Fatal(err)
	}
	const query = "SELECT concat_ws(':', u.name, twice) AS text FROM (SELECT explode(array(%s)) AS who, PROCTIME() AS now) " +
		"LEFT JOIN users FOR SYSTEM_TIME AS OF now u ON u.name = who"
	got, err := textsOf(t, s.SQL(fmt.Sprintf(query, "'a/../b?c=d&e#f +%', 'nobody', '..', 'twins'")))
	if want := []string{"a/../b?c=d&e#f +%:34", "", "", "twins:2", "twins:4"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := textsOf(t, s.SQL(fmt.Sprintf(query, "'broken'"))); err == nil || !strings.Contains(err.Error(), "503") {
		t.Errorf("a failing service: %v", err)
	}
}
