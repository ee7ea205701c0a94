package spark

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/frontend/session"
	"github.com/mbatch-engine/mbatch/internal/frontend/sql"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
)

// reading is a connector's rows, and the SQL for each of their fields and metadata.
type reading struct {
	rows     chain
	field    func(types.Field) string
	metadata func(name string) string
}

var sources = map[string]func(*declaration, *logical.Table) reading{
	"kafka": (*declaration).kafkaSource, "file": (*declaration).fileSource, "rate": (*declaration).rateSource,
	"postgres": (*declaration).postgresSource, "delta": (*declaration).deltaSource,
}

// filesNamed returns the table that a name such as parquet.`out` stands for, or nil.
func filesNamed(table *unresolved.Table) *unresolved.CreateTable {
	format, path, _ := strings.Cut(table.Name, ".")
	inPlace, ok := session.Connectors.InPlace(format, path)
	if !ok {
		return nil
	}
	options := []unresolved.Option{{At: table.At, Key: "connector", Value: inPlace.Connector}}
	for _, key := range slices.Sorted(maps.Keys(inPlace.Options)) {
		options = append(options, unresolved.Option{At: table.At, Key: key, Value: inPlace.Options[key]})
	}
	return &unresolved.CreateTable{At: table.At, Name: table.Name, Options: options}
}

// source returns the code that makes a table a view of Spark.
func (t *translator) source(r *relation) string {
	d := t.declaration(r.table)
	r.view = t.unique(strings.Map(func(c rune) rune {
		if c == '/' || c == '`' || c < ' ' {
			return '_'
		}
		return c
	}, d.Name))
	analysed, err := t.analyse(&sql.Clauses{Body: &unresolved.Table{Name: d.Name}})
	kind := d.choice("connector", "")
	if err != nil || sources[kind] == nil {
		t.refuse(d.place("connector"), "a job cannot read a %s table", kind)
		return ""
	}
	table := logical.Tables(analysed.Node)[0]
	if r.streaming = logical.IsStreaming(analysed.Node); find[*logical.Upsert](analysed.Node) != nil {
		t.refuse(d.Pos, "Spark has no stream that changes its rows, as %s does", d.Name).
			WithHint("Read it with no PRIMARY KEY, in a format that has only inserts.")
		return ""
	}
	rows := d.columns(sources[kind](d, table), table, logical.Fields(analysed.Node.Columns()))
	if watermark := find[*logical.Watermark](analysed.Node); watermark != nil {
		rows = append(rows, pyCall(".withWatermark", pyString(types.QuoteName(d.Schema.Watermark.Column)), pyString(interval(watermark.Delay))))
		if table.Info.Paced && table.Info.Seekable {
			t.note(d.Schema.Watermark.Pos, "Spark's watermark does not wait for a lagging partition, so catching up on a backlog can drop "+
				"rows as late. Nor does it pass over event times far in the future")
		}
	}
	d.skip("outputMode")
	d.skipOtherSide(true)
	d.only("maxEventTimeAhead", "off")
	d.refuseTheRest()
	return pyComment(d.Pos, "the table", d.Name) + pyView(r.view, rows)
}

// find returns the topmost step of a kind in a plan that has no branches, or nil.
func find[T logical.Node](n logical.Node) (found T) {
	for {
		if found, ok := n.(T); ok || len(n.Inputs()) == 0 {
			return found
		}
		n = n.Inputs()[0]
	}
}

// interval spells a length of time in the largest unit that holds it exactly.
func interval(length time.Duration) string {
	for _, unit := range []struct {
		name string
		size time.Duration
	}{{"hours", time.Hour}, {"minutes", time.Minute}, {"seconds", time.Second}, {"milliseconds", time.Millisecond}} {
		if length%unit.size == 0 && (length > 0 || unit.size == time.Second) {
			return fmt.Sprintf("%d %s", length/unit.size, unit.name)
		}
	}
	return fmt.Sprintf("%d microseconds", length.Microseconds())
}

// columns returns the rows of a table as it declares them: the stored columns, then each computed one, and then all in order.
func (d *declaration) columns(r reading, table *logical.Table, all []types.Field) chain {
	var stored, computed, order []string
	for _, column := range all {
		declared := d.column(column.Name)
		if declared.Computed != nil {
			computed = append(computed, column.Name)
			continue
		}
		value, provided := d.stored(r, table, column.Name, declared.Metadata)
		if !provided.Equal(column.Type) {
			value = "CAST(" + value + " AS " + d.typeName(column.Type) + ")"
		}
		stored, order = append(stored, d.aliased(value, column.Name)), append(order, column.Name)
	}
	rows := append(r.rows, d.selectExpr(stored))
	for _, name := range computed {
		rows = append(rows, d.selectExpr([]string{"*", printer{translator: d.translator}.expr(d.column(name).Computed) + " AS " + d.name(name)}))
	}
	if !slices.Equal(append(order, computed...), types.Names(all)) {
		rows = append(rows, d.selectExpr(mapped(types.Names(all), d.name)))
	}
	return rows
}

// column returns the declaration of a column, which is empty for one that was inferred.
func (d *declaration) column(name string) unresolved.Column {
	if d.Schema != nil {
		if at := slices.IndexFunc(d.Schema.Columns, func(c unresolved.Column) bool { return strings.EqualFold(c.Name, name) }); at >= 0 {
			return d.Schema.Columns[at]
		}
	}
	return unresolved.Column{}
}

// stored returns the SQL for a column that the connector provides, and the type that it has there.
func (d *declaration) stored(r reading, table *logical.Table, name, metadata string) (string, *types.Type) {
	if metadata == "" {
		field := table.Fields[types.IndexOf(table.Fields, name)]
		return r.field(field), field.Type
	}
	provided, _ := types.FromArrow(table.Info.Metadata)
	if at := types.IndexOf(provided, metadata); at >= 0 && r.metadata != nil && r.metadata(provided[at].Name) != "" {
		return r.metadata(provided[at].Name), provided[at].Type
	}
	d.refuse(d.column(name).Pos, "Spark has no metadata '%s'", metadata)
	return "NULL", types.Null
}

// schema spells fields as Spark's DDL.
func (t *translator) schema(fields []types.Field) string {
	return pyString(strings.Join(mapped(fields, func(field types.Field) string { return t.name(field.Name) + " " + t.typeName(field.Type) }), ", "))
}

func (d *declaration) rateSource(*logical.Table) reading {
	options := dict{}
	d.pass(options, "rowsPerSecond")
	options.set("mbatch.table", d.Name)
	return reading{rows: chain{`spark.readStream.format("rate").options(**` + options.String() + ").load()"}, field: d.plainField}
}

// castField reads a field whose type is Spark's own choice.
func (d *declaration) castField(field types.Field) string {
	return "CAST(" + d.name(field.Name) + " AS " + d.typeName(field.Type) + ")"
}

func (d *declaration) plainField(field types.Field) string { return d.name(field.Name) }
