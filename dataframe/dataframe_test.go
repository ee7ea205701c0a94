package dataframe

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/sinks"
	"github.com/mbatch-engine/mbatch/sources"
)

type order struct {
	Users   int64
	Product string
	Amount  *int32
	Tags    []string
	TS      time.Time
}

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func ordersIn(t *testing.T) (*Session, DataFrame) {
	s := NewSession()
	orders := FromSlice(s, []order{
		{1, "Rubber duck", new(int32(3)), []string{"a", "b"}, noon},
		{1, "tea", nil, nil, noon.Add(40 * time.Second)},
		{2, "Red Rubber", new(int32(5)), []string{"c"}, noon.Add(90 * time.Second)},
		{3, "tea", new(int32(1)), []string{}, noon.Add(time.Hour)},
	})
	must(t, orders.CreateOrReplaceTempView("Orders"))
	return s, orders
}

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

// jsonOf returns a DataFrame's rows on one line.
func jsonOf(t *testing.T, df DataFrame) string {
	t.Helper()
	rows, err := CollectAs[string](t.Context(), df.SelectExpr("to_json(struct(*), map('ignoreNullFields', 'false'))"))
	must(t, err)
	return strings.Join(rows, " ")
}

func TestTransformsEqualTheirSQL(t *testing.T) {
	s, orders := ordersIn(t)
	amount, users, product := Col("amount"), Col("users"), Col("product")
	for query, df := range map[string]DataFrame{
		"SELECT users, amount + 1, amount - 1, amount * 2.5D, amount / 2, amount % 2, -amount FROM Orders": orders.
			Select("users", amount.Add(1), amount.Sub(1), amount.Mul(2.5), amount.Div(2), amount.Mod(2), amount.Neg()),
		"SELECT amount = 3, amount != 3, amount < 3, amount <= 3, amount > 3, amount >= 3, amount <=> NULL FROM Orders": orders.
			Select(amount.Eq(3), amount.Ne(3), amount.Lt(3), amount.Le(3), amount.Gt(3), amount.Ge(3), amount.EqNullSafe(nil)),
		"SELECT users FROM Orders WHERE NOT product LIKE 't%' AND amount BETWEEN 4 AND 5 OR amount IS NULL": orders.
			Where(Not(product.Like("t%")).And(amount.Between(4, 5)).Or(amount.IsNull())).Select("users"),
		"SELECT users FROM Orders WHERE product RLIKE '^R' AND amount IS NOT NULL AND users IN (2, 3)": orders.Select("users").
			Where(product.RLike("^R")).Where("amount IS NOT NULL").Where(users.In(2, 3)),
		"SELECT CASE WHEN amount > 3 THEN 'many' WHEN amount > 1 THEN 'few' ELSE product END AS n FROM Orders": orders.
			Select(When(amount.Gt(3), "many").When(amount.Gt(1), "few").Otherwise(product).As("x").As("n")),
		"SELECT CAST(amount AS DECIMAL(4,1)) a, TRY_CAST(product AS INT) b, ts + INTERVAL 1 HOUR c, 'b' d, 7 e FROM Orders": orders.
			Select(amount.Cast("DECIMAL(4,1)").As("a"), product.TryCast("INT").As("b"), Col("ts").Add(time.Hour).As("c"),
				Lit([]string{"a", "b"}).Item(1).As("d"), Lit(struct{ N int }{7}).Field("n").As("e")),
		"SELECT Users AS `a.b`, upper(product) AS product, 1 AS one FROM Orders": orders.Drop("amount", "tags", "ts", "absent").
			WithColumn("product", Call("UPPER", product)).WithColumn("one", Lit(1)).Rename("users", "a.b").As("o").
			Select("o.`a.b`", "product", "one").As("p").Select("p.*"),
		"SELECT product, count(*) AS count FROM Orders GROUP BY product ORDER BY 2 DESC, 1 LIMIT 2": orders.
			GroupBy("product").Count().OrderBy(Col("count").Desc(), "product").Limit(2),
		"SELECT users FROM Orders ORDER BY amount NULLS LAST":       orders.OrderBy(amount.Asc().NullsLast()).Select("users"),
		"SELECT users FROM Orders ORDER BY amount DESC NULLS FIRST": orders.OrderBy(amount.Desc().NullsFirst()).Select("users"),
		"SELECT sum(amount), avg(amount), min(ts), max(ts), count(amount), count(DISTINCT product), first(users), last(users), " +
			"collect_list(amount), size(collect_set(users)) FROM Orders": orders.GroupBy().Agg(Sum("amount"), Avg(amount), Min("ts"),
			Max("ts"), Count("amount"), CountDistinct("product"), First("users"), Last("users"), CollectList("amount"),
			Call("size", CollectSet("users"))),
		"SELECT users, product, count(*) count FROM Orders GROUP BY ROLLUP(users, product) ORDER BY 1, 2": orders.
			Rollup("users", "product").Count().OrderBy("users", "product"),
		"SELECT users, product, count(*) count FROM Orders GROUP BY CUBE(users, product) ORDER BY 1, 2": orders.
			Cube("users", "product").Count().OrderBy("users", "product"),
		"SELECT window, count(*) count, window_time(window) t FROM Orders GROUP BY window(ts, '1 minute') ORDER BY 1": orders.
			GroupBy(Window("ts", time.Minute)).Count().WithColumn("t", WindowTime("window")).OrderBy("window"),
		"SELECT window, count(*) count FROM Orders GROUP BY window(ts, '2 minutes', '1 minute', '5 seconds') ORDER BY 1": orders.
			GroupBy(SlidingWindow("ts", 2*time.Minute, time.Minute, 5*time.Second)).Count().OrderBy("window.start"),
		"SELECT session_window, count(*) count FROM Orders GROUP BY session_window(ts, '45 seconds') ORDER BY 1": orders.
			GroupBy(SessionWindow("ts", 45*time.Second)).Count().OrderBy("session_window"),
		"SELECT session_window, count(*) count FROM Orders GROUP BY session_window(ts, if(users = 1, '1 minute', '1 second')) ORDER BY 1": orders.
			GroupBy(SessionWindow("ts", When(users.Eq(1), time.Minute).Otherwise(time.Second))).Count().OrderBy("session_window"),
		"SELECT users, tag FROM Orders LATERAL VIEW explode(tags) AS tag":       orders.Explode("tags", "tag").Select("users", "tag"),
		"SELECT users, col FROM Orders LATERAL VIEW OUTER explode(tags) AS col": orders.ExplodeOuter("tags").Select("users", "col"),
		"SELECT posexplode(tags) AS (i, tag) FROM Orders":                       orders.Select(Call("posexplode", Col("tags")).As("i", "tag")),
		"SELECT users FROM Orders UNION SELECT amount FROM Orders ORDER BY 1": orders.Select("users").
			Union(s.Table("orders").Select("amount")).Distinct().OrderBy("users"),
		"SELECT users, amount FROM Orders UNION ALL SELECT NULL, amount FROM Orders ORDER BY 1, 2": orders.Select("users", "amount").
			UnionByName(orders.Select("amount"), true).OrderBy("users", "amount"),
		"SELECT users FROM Orders WHERE users < 3 AND amount IS NOT NULL ORDER BY 1": orders.DropDuplicates("users").
			Where(users.Lt(3)).Select("users").OrderBy("users"),
	} {
		if got, want := jsonOf(t, df), jsonOf(t, s.SQL(query)); !strings.EqualFold(got, want) || got == "" {
			t.Errorf("%s\n got %s\nwant %s", query, got, want)
		}
	}
}

func TestTheFirstErrorIsCarried(t *testing.T) {
	s, orders := ordersIn(t)
	for want, df := range map[string]DataFrame{
		"no column `prodcut`":      orders.Select("prodcut").Select("other").Limit(1),
		"no column `nope`":         orders.Union(orders.Select("nope")),
		"not int":                  orders.Select(1),
		"followed by three dots":   orders.GroupBy([]string{"users"}).Count(),
		"a Column is empty":        orders.WithColumn("x", Column{}),
		"can only follow When":     orders.Select(When(Lit(true), 1).Otherwise(2).Otherwise(3)),
		"only for the whole":       orders.OrderBy(Col("users").Desc().Add(1)),
		"PARSE_SYNTAX_ERROR":       orders.Where("users >"),
		"no SQL type holds a chan": orders.Where(Col("users").Eq(make(chan int))),
		"is not a column's name":   orders.Select("a..b"),
		"takes one query":          s.SQL("DROP TABLE Orders"),
		"no table or view":         s.Table("Order"),
		"not made by a Session":    DataFrame{}.Select("x"),
	} {
		_, err := df.Collect(t.Context())
		wantError(t, err, want)
		wantError(t, df.Err(), want)
	}
	must(t, s.Table("Orders").Err())
}

func TestCollectedRecordsAreTheCallers(t *testing.T) {
	records, err := NewSession().SQL("SELECT id * 2 AS n FROM range(20000) ORDER BY n").Collect(t.Context())
	must(t, err)
	next := int64(0)
	for _, record := range records {
		for _, n := range record.Column(0).(*array.Int64).Int64Values() {
			if n != next {
				t.Fatalf("got %d, want %d", n, next)
			}
			next += 2
		}
	}
	if next != 40000 {
		t.Errorf("the rows end at %d", next)
	}
}

func TestARegisteredSinkIsFilledAndReadBack(t *testing.T) {
	s, _ := ordersIn(t)
	folder := t.TempDir()
	sink := sinks.CSV{Path: folder, Options: map[string]string{"header": "true"}}
	must(t, s.RegisterSink("RubberOrders", sink, "product STRING, amount INT", connector.Append))
	_, err := s.Exec(t.Context(), "INSERT INTO RubberOrders SELECT product, amount FROM Orders WHERE product LIKE '%Rubber%'")
	must(t, err)
	files, _ := filepath.Glob(filepath.Join(folder, "*.csv"))
	text, err := os.ReadFile(files[0])
	must(t, err)
	if want := "product,amount\nRubber duck,3\nRed Rubber,5\n"; string(text) != want {
		t.Errorf("got %q, want %q", text, want)
	}
	read := s.Read(sources.Files{Path: folder, Format: "csv", Options: sink.Options}, "")
	if got := jsonOf(t, read.GroupBy().Agg(Sum("amount").As("n"))); got != `{"n":8.0}` && got != `{"n":8}` {
		t.Errorf("got %s", got)
	}
}

func TestDescriptions(t *testing.T) {
	s, in := NewSession(), new(sources.Memory[order])
	must(t, in.Add(order{Users: 4, TS: noon}))
	stream := s.ReadStream(in, "").WithWatermark("ts", time.Second).DropDuplicatesWithinWatermark("users").Select("users")
	schema, err := stream.Schema()
	must(t, err)
	explained, err := stream.Explain()
	must(t, err)
	if !stream.IsStreaming() || schema.NumFields() != 1 || !strings.Contains(explained, "within the watermark") {
		t.Errorf("got %v and the plan %s", schema, explained)
	}
	wantError(t, stream.Show(t.Context(), 1), "batch.Start")

	s.SetTimeZone(time.FixedZone("", 3600))
	hours, err := CollectAs[int](t.Context(), s.Read(in, "").SelectExpr("hour(ts)"))
	if must(t, err); !reflect.DeepEqual(hours, []int{13}) {
		t.Errorf("got the hours %v", hours)
	}
}
