package sink

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/google/uuid"

	"github.com/mbatch-engine/mbatch/internal/connectors/delta/deltalog"
	filesink "github.com/mbatch-engine/mbatch/internal/connectors/file/sink"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/format/parquet"
	"github.com/mbatch-engine/mbatch/internal/storage"
)

func checkType(t *types.Type) error {
	if t.Contains(types.KindYearMonth) || t.Contains(types.KindDayTime) {
		return errors.New("the format has no intervals")
	} else if t.Contains(types.KindVariant) {
		return errors.New("a VARIANT cannot be written to a Delta table; use to_json")
	}
	return parquet.Check(t)
}

func (c *config) layout(schema *arrow.Schema, partitionBy []string) (*filesink.Layout, error) {
	layout, err := filesink.NewLayout(c.format, c.targetSize, partitionBy, schema)
	if err != nil {
		return nil, err
	}
	for _, key := range layout.Keys() {
		if key.Type.Kind == types.KindBinary || key.Type.IsInterval() {
			return nil, fault.Script("INVALID_PARTITION_COLUMN_DATA_TYPE", "cannot partition a Delta table by `%s` of type %s", key.Name, key.Type.SQL()).
				WithHint("Readers do not agree on how such values are spelt. Partition by a string, such as hex(%s).", key.Name)
		}
	}
	return layout, nil
}

// checkEmpty keeps a new table out of a folder of plain files, which it would hide and a VACUUM would delete.
func checkEmpty(ctx context.Context, store storage.Store) error {
	entries, err := store.List(ctx, "")
	if slices.ContainsFunc(entries, func(e storage.Entry) bool { return e.Name == deltalog.Folder }) {
		return nil // another writer is just making the table
	}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name, "_") && !strings.HasPrefix(entry.Name, ".") {
			return fault.Script("DELTA_CREATE_TABLE_WITH_NON_EMPTY_LOCATION", "%s is not a Delta table, and is not empty: it has %s",
				store.Path(""), entry.Name).WithHint("Write to a new folder.")
		}
	}
	return err
}

// fit is how the query's rows go into a table.
type fit struct {
	metadata *deltalog.Metadata // with the changes
	changes  []deltalog.Action  // that make or extend the table
	fields   []types.Field      // the query's, spelt as in the table
	required []*requirement     // by field
	indexed  []deltalog.Leaf
	layout   *filesink.Layout
}

// prepare works out what the table needs to take the query's rows, or says why it cannot.
func (c *config) prepare(table *deltalog.Snapshot) (*fit, error) {
	schema, protocol := &deltalog.Type{Name: "struct"}, deltalog.BaseProtocol
	metadata := deltalog.Metadata{
		ID: uuid.NewString(), Format: deltalog.Format{Provider: "parquet", Options: map[string]string{}},
		PartitionColumns: []string{}, Configuration: map[string]string{}, CreatedTime: new(time.Now().UnixMilli()),
	}
	for _, name := range c.partitionBy {
		metadata.PartitionColumns = append(metadata.PartitionColumns, c.fields[types.IndexOf(c.fields, name)].Name)
	}
	if table.Exists() {
		if err := table.CheckWritable(); err != nil {
			return nil, err
		}
		metadata, protocol = *table.Metadata, table.Protocol
		schema, _ = table.Schema() // CheckWritable has read it
		if err := c.checkPartitioning(table); err != nil {
			return nil, err
		}
	}
	m := matcher{table: table.Table, mayExtend: c.mergeSchema || !table.Exists()}
	row, required, err := m.match("", schema, "", types.Struct(c.fields...))
	if err != nil {
		return nil, err
	}
	if err := checkFeedNames(&metadata, row.Fields); err != nil {
		return nil, err
	}
	f := &fit{metadata: &metadata, fields: row.Fields, required: required}
	if m.extended && row.Contains(types.KindTimestampNTZ) {
		protocol = protocol.WithTimestampNTZ()
	}
	if protocol != table.Protocol {
		f.changes = append(f.changes, deltalog.Action{Protocol: protocol})
	}
	properties := maps.Clone(metadata.Configuration)
	if maps.Copy(properties, c.properties); m.extended || !maps.Equal(properties, metadata.Configuration) {
		metadata.SchemaString, metadata.Configuration = schema.String(), properties
		f.changes = append(f.changes, deltalog.Action{Metadata: &metadata})
	}
	columns, _ := schema.SQL() // match has read it
	f.indexed = metadata.StatsColumns(columns.Fields)
	f.layout, err = c.layout(types.ArrowSchema(f.fields), metadata.PartitionColumns)
	return f, err
}

func (c *config) checkPartitioning(table *deltalog.Snapshot) error {
	if has := table.Metadata.PartitionColumns; len(c.partitionBy) > 0 && !slices.EqualFunc(c.partitionBy, has, strings.EqualFold) {
		return fault.Script("DELTA_METADATA_MISMATCH", "the Delta table %s is partitioned by (%s), not by (%s)",
			table.Table, strings.Join(has, ", "), strings.Join(c.partitionBy, ", ")).
			WithHint("Leave PARTITIONED BY out to go by the table's, or write to a new table.")
	}
	return nil
}

// matcher pairs the query's columns with the table's by name, at every depth.
type matcher struct {
	table               string
	mayExtend, extended bool
}

// match returns given as the table spells it, and what the table requires of each of its children. It may extend stored.
func (m *matcher) match(path string, stored *deltalog.Type, declared deltalog.Declared, given *types.Type) (*types.Type, []*requirement, error) {
	has, _ := stored.SQL() // the whole schema has been read
	if has.Kind != given.Kind || !has.IsNested() && !has.Equal(given) {
		return nil, nil, fault.Script("DELTA_FAILED_TO_MERGE_FIELDS", "the column `%s` is %s in the Delta table %s, and %s in the query",
			path, has.SQL(), m.table, given.SQL()).WithHint("Cast it, or declare the table's columns so that the INSERT does.")
	}
	parts := stored.Parts()
	if given.Kind == types.KindStruct {
		var err error
		if parts, err = m.matchFields(path, stored, given.Fields); err != nil {
			return nil, nil, err
		}
	}
	spelt, required := *given, make([]*requirement, len(parts))
	spelt.Fields = slices.Clone(given.Fields)
	for i, child := range given.Children() {
		name, declared := below(path, parts[i].Name), parts[i].DeclaredType(declared)
		inner, within, err := m.match(name, parts[i].Type, declared, child)
		if err != nil {
			return nil, nil, err
		}
		rule := requirement{path: name, notNull: !parts[i].Nullable, children: within}
		if child.Kind == types.KindString {
			rule.length = declared.Length()
		}
		switch required[i] = require(rule); {
		case given.Kind == types.KindStruct:
			spelt.Fields[i] = types.Field{Name: parts[i].Name, Type: inner}
		case given.Kind == types.KindMap && i == 0:
			spelt.Key = inner
		default:
			spelt.Elem = inner
		}
	}
	return &spelt, required, nil
}

// matchFields returns the table's field for each of the given ones.
func (m *matcher) matchFields(path string, stored *deltalog.Type, given []types.Field) (parts []deltalog.Field, err error) {
	for _, field := range stored.Fields {
		if !field.Nullable && types.IndexOf(given, field.Name) < 0 {
			return nil, fault.Script("DELTA_MISSING_NOT_NULL_COLUMN_VALUE", "the query lacks the column `%s`, which is NOT NULL in the Delta table %s",
				below(path, field.Name), m.table)
		}
	}
	for _, field := range given {
		if stored.IndexOf(field.Name) < 0 {
			if !m.mayExtend {
				has, _ := stored.SQL()
				return nil, fault.Script("DELTA_METADATA_MISMATCH", "the Delta table %s has no column `%s`", m.table, below(path, field.Name)).
					WithHint("%s", strings.TrimSpace(fault.DidYouMean(field.Name, types.Names(has.Fields))+" To add it, set 'mergeSchema' = 'true'."))
			}
			if err := checkNewNames(types.Struct(field)); err != nil {
				return nil, err
			}
			stored.Fields, m.extended = append(stored.Fields, deltalog.NewField(field)), true
		}
		parts = append(parts, stored.Fields[stored.IndexOf(field.Name)])
	}
	return parts, nil
}

func below(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}

// checkFeedNames refuses the names that a change data feed adds to each row.
func checkFeedNames(metadata *deltalog.Metadata, fields []types.Field) error {
	for _, name := range []string{"_change_type", "_commit_version", "_commit_timestamp"} {
		if metadata.HasChangeDataFeed() && types.IndexOf(fields, name) >= 0 {
			return fault.Script("RESERVED_CDC_COLUMNS_ON_WRITE", "a Delta table with a change data feed cannot have a column named `%s`", name).
				WithHint("Give it another name with AS.")
		}
	}
	return nil
}

// checkNewNames refuses what Spark does in a table without column mapping.
func checkNewNames(t *types.Type) error {
	for _, field := range t.Fields {
		if strings.ContainsAny(field.Name, " ,;{}()\n\t=") {
			return fault.Script("DELTA_INVALID_CHARACTERS_IN_COLUMN_NAMES", "a Delta table cannot have a column named `%s`", field.Name).
				WithHint("Give it a name with AS that has no white space and none of ,;{}()=")
		}
	}
	for _, child := range t.Children() {
		if err := checkNewNames(child); err != nil {
			return err
		}
	}
	return nil
}
