package analyzer

import (
	"slices"
	"strings"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/each"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/words"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/fault/secret"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
)

// defaultMaxAhead is far more than any skew of clocks, and far less than a mistaken year or unit.
const defaultMaxAhead = 24 * time.Hour

// Declare returns the relation of a table: its data fields, metadata, computed columns and watermark.
// A schema that is nil or has no data fields takes those of a source whose columns are fixed.
// Make it once for each table, since a query reads each Table once.
func (a Analyzer) Declare(name string, source connector.Source, schema *unresolved.Schema) (*Relation, error) {
	if schema == nil {
		schema = &unresolved.Schema{}
	}
	table, err := describe(name, source, schema)
	if err != nil {
		return nil, err
	}
	declared := schema.Columns
	if schema.Fields() == nil {
		declared = append(each.Map(table.Fields, func(field types.Field) unresolved.Column {
			return unresolved.Column{Name: field.Name, Type: field.Type}
		}), declared...)
	}
	rows, err := a.provide(table, schema.PrimaryKey)
	if err != nil {
		return nil, err
	}
	r, err := a.storedColumns(table, rows, declared)
	if err == nil {
		r, err = a.computedColumns(r, declared)
	}
	if err == nil && rows.deleted != nil {
		r = withDeleted(r, rows)
	}
	if err == nil && schema.Watermark != nil {
		r, err = a.declaredWatermark(r, schema.Watermark)
	}
	if err == nil && rows.deleted != nil {
		r, err = upserted(r, rows, schema)
	}
	if err != nil {
		return nil, err
	}
	r.primaryKey = schema.PrimaryKey
	for _, column := range declared {
		if column.Sized != nil && column.Sized.Padded {
			r.columns[r.columns.indexOf(column.Name)].charLength = column.Sized.Length
		}
	}
	return r, nil
}

func (a Analyzer) declaredWatermark(r *Relation, watermark *unresolved.Watermark) (*Relation, error) {
	delay, err := a.watermarkDelay(watermark)
	if err == nil {
		r, err = a.withWatermark(r, watermark.Column, delay)
	}
	return r, fault.Locate(err, watermark.Pos)
}

func describe(name string, source connector.Source, schema *unresolved.Schema) (*logical.Table, error) {
	info, err := source.Describe()
	if err != nil {
		return nil, err
	}
	info.Description = secret.Mask(info.Description)
	table := &logical.Table{Name: secret.Mask(name), Source: source, Info: info, Fields: schema.Fields()}
	table.MaxAhead = defaultMaxAhead
	if info.Schema != nil {
		table.Fields, err = types.FromArrow(info.Schema.Fields())
	} else if len(schema.Columns) == 0 {
		remedy := "List them, as in (id BIGINT, name STRING)."
		if info.Kind == "kafka" {
			remedy += " `mbatch infer --topic` finds them. For the records as they are, list (key BINARY METADATA, value BINARY METADATA)."
		}
		err = fault.Script("UNABLE_TO_INFER_SCHEMA", "%s has no columns", info.Description).WithHint("%s", remedy)
	}
	return table, err
}

// storedColumns returns the declared columns that the source provides, cast to their declared types.
func (a Analyzer) storedColumns(table *logical.Table, rows provided, declared []unresolved.Column) (*Relation, error) {
	var items []logical.Named
	table.Declared = map[expr.ColumnID]string{}
	for _, column := range declared {
		if column.Computed != nil {
			continue
		}
		choices, name, what := rows.data, column.Name, "column"
		if column.Metadata != "" {
			choices, name, what = rows.metadata, strings.TrimPrefix(column.Metadata, "value."), "metadata"
		}
		at := scopeOf(choices).indexOf(name)
		if at < 0 {
			return nil, notProvided(table, what, name, scopeOf(choices).names()).At(column.Pos)
		}
		value, err := a.Env.Cast(choices[at].Ref(), column.Type)
		if err != nil {
			return nil, fault.Locate(err, column.Pos)
		}
		if column.Sized != nil { // another program may have left a CHAR short
			value = expr.FitLengths(value, column.Sized, column.Name, false)
		}
		item := logical.NewNamed(column.Name, value.At(column.Pos))
		item.Metadata = column.FieldMetadata()
		items, table.Declared[item.ID] = append(items, item), words.If(column.Metadata != "", logical.MetadataPrefix)+name
	}
	return relationOf(logical.NewProject(rows.node, items)), nil
}

func notProvided(table *logical.Table, what, name string, provided []string) *fault.Error {
	err := fault.Script(unresolvedColumn+".WITH_SUGGESTION", "%s has no %s %s", table.Info.Description, what, quoted(name))
	if len(provided) == 0 {
		return err.WithHint("It has none at all.")
	}
	return err.WithHint("%s", strings.TrimSpace(fault.DidYouMean(name, provided)+" It has "+strings.Join(provided, ", ")+"."))
}

// computedColumns adds the computed columns, which can read the stored ones and earlier computed ones,
// and puts all in their declared order.
func (a Analyzer) computedColumns(stored *Relation, declared []unresolved.Column) (*Relation, error) {
	node, known := stored.Node, slices.Clone(stored.columns)
	for _, column := range declared {
		if column.Computed == nil {
			continue
		}
		value, err := a.binder("a computed column", known).bind(column.Computed)
		if err != nil {
			return nil, err
		}
		computed := logical.NewNamed(column.Name, value)
		node, known = logical.Extend(node, []logical.Named{computed}), append(known, scopedOf(computed.Column))
	}
	if err := checkUniqueNames(known.names()); err != nil {
		return nil, err
	}
	ordered := each.Map(declared, func(c unresolved.Column) scoped { return known[known.indexOf(c.Name)] })
	return newRelation(node, ordered, nil).As(""), nil
}

// watermarkDelay reads `ts` or `ts - INTERVAL ...`.
func (a Analyzer) watermarkDelay(watermark *unresolved.Watermark) (time.Duration, error) {
	isTime := func(node unresolved.Expr) bool {
		name, ok := node.(*unresolved.Name)
		return ok && strings.EqualFold(strings.Join(name.Parts, "."), watermark.Column)
	}
	if isTime(watermark.Value) {
		return 0, nil
	}
	if difference, ok := watermark.Value.(*unresolved.Call); ok && difference.Name == "-" && isTime(difference.Args[0]) {
		delay, err := a.binder("WATERMARK").bind(difference.Args[1])
		if err != nil {
			return 0, err
		}
		const month = 31 * 24 * time.Hour // as in Spark
		if micros, ok := delay.Value.(int64); ok && delay.Type.IsInterval() && logical.Fits(micros, time.Microsecond) {
			return time.Duration(micros) * time.Microsecond, nil
		}
		if months, ok := delay.Value.(int32); ok && delay.Type.IsInterval() && logical.Fits(int64(months), month) {
			return time.Duration(months) * month, nil
		}
	}
	column := types.QuoteName(watermark.Column)
	return 0, mistake(watermark.Value.Position(), "UNSUPPORTED_FEATURE", "a watermark is its column less a constant interval "+
		"of under 290 years").WithHint("Write WATERMARK FOR %s AS %s - INTERVAL '10' SECOND.", column, column)
}

// withWatermark makes a column the event time of a stream. It does nothing to a static relation.
func (a Analyzer) withWatermark(r *Relation, column string, delay time.Duration) (*Relation, error) {
	found, err := r.column(column)
	switch {
	case err != nil:
		return nil, err
	case found.typ.Kind != types.KindTimestamp:
		return nil, fault.Script("EVENT_TIME_IS_NOT_ON_TIMESTAMP_TYPE", "the event time %s is %s, not TIMESTAMP",
			quoted(found.name), found.typ.SQL()).WithHint("Declare it as TIMESTAMP, with 'timestampFormat' = 'epochMillis' if it counts milliseconds; " +
			"or compute a column from it, as in event_time AS timestamp_millis(ms), and put the watermark on that.")
	case delay < 0:
		return nil, fault.Script("INVALID_PARAMETER_VALUE", "a watermark's delay cannot be negative")
	case !logical.IsStreaming(r.Node):
		return r, nil
	case logical.Contains(r.Node, logical.Is[*logical.Watermark]):
		return nil, unsupported(fault.Pos{}, "a second watermark on one stream").WithHint("Keep one of the two.")
	default:
		return newRelation(&logical.Watermark{Input: r.Node, Column: found.id, Delay: delay}, r.columns, nil).keyedAs(r), nil
	}
}

func (a Analyzer) watermarked(r *Relation, n *unresolved.WithWatermark) (_ *Relation, err error) {
	delay := n.Delay
	if n.Interval != nil {
		earlier := &unresolved.Call{At: n.At, Name: "-", Args: []unresolved.Expr{&unresolved.Name{Parts: []string{n.Column}}, n.Interval}}
		if delay, err = a.watermarkDelay(&unresolved.Watermark{Column: n.Column, Value: earlier}); err != nil {
			return nil, err
		}
	}
	return a.withWatermark(r, n.Column, delay)
}
