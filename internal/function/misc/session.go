package misc

import (
	"cmp"
	"os/user" //nolint:depguard // it is asked while binding, and not by a kernel

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	expr.Register("other",
		expr.Func("current_user session_user user", "", "The user that the process runs as.", func(*expr.Call) *expr.Expr {
			account, err := user.Current()
			if err != nil { // as in a container whose id has no name
				return expr.TextLiteral("")
			}
			return expr.TextLiteral(account.Username)
		}),
		expr.Func("current_catalog", "", "spark_catalog.", func(*expr.Call) *expr.Expr { return expr.TextLiteral("spark_catalog") }),
		expr.Func("current_database current_schema", "", "The database in which a plain name is looked up.",
			func(c *expr.Call) *expr.Expr { return expr.TextLiteral(cmp.Or(c.Env.Database, "default")) }),
		expr.Func("version", "", "The version of Spark that mbatch follows, and then its own name.",
			func(*expr.Call) *expr.Expr { return expr.TextLiteral("4.1.2 mbatch") }),
		expr.Func("spark_partition_id", "", "The number of the piece of input that the row is in.", func(c *expr.Call) *expr.Expr {
			return c.Strict(types.Int, func(f *expr.Frame) error {
				return expr.Fill(f, func(int) (int32, error) { return int32(f.Clock.Piece), nil })
			})
		}, expr.Random),
		expr.Func("monotonically_increasing_id", "", "A BIGINT that no other row has, which rises within a piece of static input.",
			func(c *expr.Call) *expr.Expr { return c.Strict(types.BigInt, increasingIDs) }, expr.Random),
	)
	expr.Refuse("collations", "Compare lower(a) with lower(b) to ignore letter case.", "collate collation collations")
	expr.Refuse("values of the type TIME", "Use a TIMESTAMP_NTZ, or an INTERVAL HOUR TO SECOND.",
		"time current_time make_time to_time try_to_time time_diff time_trunc")
	expr.Refuse("geospatial types", "Keep the values as BINARY.", "st_asbinary st_geogfromwkb st_geomfromwkb st_setsrid st_srid")
	expr.Refuse("calls of Java methods", "Register a function in Go.", "reflect try_reflect java_method")
}

func increasingIDs(f *expr.Frame) error {
	if f.Clock.Streaming {
		return fault.Script("UNSUPPORTED_FEATURE", "monotonically_increasing_id cannot number the rows of a stream").
			WithHint("Use uuid(), or the source's own position, such as Kafka's offset.")
	}
	next := expr.Kept(f, func() *int64 { return new(int64(f.Clock.Piece) << 33) })
	return expr.Fill(f, func(int) (int64, error) {
		*next++
		return *next - 1, nil
	})
}
