package spark

import (
	"strings"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors/postgres/pg"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
)

const postgresPackage = "org.postgresql:postgresql:42.7.8"

// lookupOptions matter only to a lookup join.
var lookupOptions = strings.Fields("batchSize concurrency cacheSize cacheTtl timeout retries ordered")

func (d *declaration) postgresSource(*logical.Table) reading {
	d.use("postgres_client", postgresPackage)
	d.skip(lookupOptions...)
	return reading{
		rows: chain{pyCall("read_postgres", "job", d.secret(d.take("url")), d.value(d.take("table")))},
		field: func(field types.Field) string {
			if pg.TypeFor(field.Type) == "jsonb" {
				return "from_json(" + d.name(field.Name) + ", " + sqlString(d.typeName(field.Type)) + ", map('mode', 'FAILFAST'))"
			}
			return d.castField(field)
		},
	}
}

func (d *declaration) postgresSink(s *sink) string {
	d.use("postgres_sink", postgresPackage)
	columns := mapped(s.fields, func(field types.Field) string {
		return pyList("(", pyStrings([]string{field.Name, pg.TypeFor(field.Type), postgresText(d.name(field.Name), field.Type)}), ")")
	})
	return pyCall("PostgresSink", d.secret(d.take("url")), d.value(d.take("table")), pyList("[", columns, "]"),
		"key="+pyList("[", pyStrings(s.key()), "]"), "replace="+pyBool(s.mode == connector.Complete),
		"merge_schema="+pyBool(d.choice("mergeSchema", "false") == "true"))
}

// postgresText returns Spark's SQL for a value as the text that PostgreSQL reads.
func postgresText(value string, t *types.Type) string {
	switch {
	case pg.TypeFor(t) == "jsonb":
		return "to_json(" + value + ", map('ignoreNullFields', 'false', 'timestampFormat', " + sqlString(exactLocalTime+"XXX") +
			", 'timestampNTZFormat', " + sqlString(exactLocalTime) + "))"
	case t.Kind == types.KindArray:
		return "transform(" + value + ", element -> " + postgresText("element", t.Elem) + ")"
	case t.Kind == types.KindBinary:
		return `concat('\\x', hex(` + value + "))"
	case t.Kind == types.KindTimestamp:
		return "date_format(" + value + ", 'yyyy-MM-dd HH:mm:ss.SSSSSSXXXXX')"
	case t.Kind == types.KindYearMonth:
		return "concat(CAST(CAST(" + value + " AS INTERVAL MONTH) AS INT), ' months')"
	case t.Kind == types.KindDayTime:
		return "concat(CAST(CAST(" + value + " AS INTERVAL SECOND) AS DECIMAL(25,6)), ' seconds')"
	case t.Kind == types.KindString:
		return value
	default:
		return "CAST(" + value + " AS STRING)"
	}
}
