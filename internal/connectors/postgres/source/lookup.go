package source

import (
	"context"
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/jackc/pgx/v5"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors/lookup"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format"
)

// keyed asks for many keys in one query. They travel as one bound array of text for each key column, and one of their places.
type keyed struct {
	*table
	query      string
	projection format.Projection
	keys       []*types.Type
	casts      []string // by key, the type in which it is compared
}

func (s *source) OpenLookup(ctx context.Context, spec connector.LookupSpec) (connector.Lookup, error) {
	fields, err := types.FromArrow(spec.Schema.Fields())
	if err != nil {
		return nil, err
	}
	t, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	k := &keyed{table: t}
	row, projection, err := t.rowOf(fields, spec.Zone)
	if err != nil {
		t.pool.Close()
		return nil, err
	}
	var arrays, names, conditions []string
	for i, place := range spec.Keys {
		c, _ := t.columnFor(fields[place].Name) // rowOf has found it
		k.keys, k.casts = append(k.keys, fields[place].Type), append(k.casts, comparedAs(c, fields[place].Type))
		arrays, names = append(arrays, fmt.Sprintf("$%d::text[]", i+1)), append(names, fmt.Sprint("key", i))
		conditions = append(conditions, fmt.Sprintf("%s = k.key%d::%s", c.reference(), i, k.casts[i]))
	}
	k.projection, k.query = projection, fmt.Sprintf("SELECT k.place, %s FROM unnest(%s, $%d::int[]) k(%s, place) JOIN %s t ON %s ORDER BY 1",
		row, strings.Join(arrays, ", "), len(arrays)+1, strings.Join(names, ", "), t.quoted, strings.Join(conditions, " AND "))
	return k, nil
}

func (k *keyed) Find(ctx context.Context, asked arrow.Record) (arrow.Array, error) {
	keys := k.spell(vec.FromRecord(asked, k.keys))
	lists, err := k.find(ctx, keys)
	if strings.HasPrefix(stateOf(err), dataException) {
		if err = k.dropImpossible(ctx, keys); err == nil {
			lists, err = k.find(ctx, keys)
		}
	}
	if err != nil {
		return nil, err
	}
	for lists.Len < int(asked.NumRows()) {
		lists.EndNested()
	}
	return lists.Array(), nil
}

// find returns the rows of each key, up to the last that has any.
func (k *keyed) find(ctx context.Context, keys speltKeys) (*vec.Vector, error) {
	var arrays []any
	for _, column := range keys.columns {
		arrays = append(arrays, column)
	}
	decoder, err := newRowDecoder(k.projection)
	if err != nil {
		return nil, err
	}
	lists := vec.New(types.Array(types.Struct(k.projection.Fields...)))
	var place int
	var row []byte
	rows, _ := k.pool.Query(ctx, k.query, append(arrays, keys.places)...) // the rows carry its error
	_, err = pgx.ForEachRow(rows, []any{&place, &row}, func() error {
		for lists.Len < place {
			lists.EndNested()
		}
		if err := decoder.Decode(row, lists.Children[0].Children); err != nil {
			return lookup.BadAnswer(k.Description(), err)
		}
		lists.Children[0].EndNested()
		return nil
	})
	return lists, err
}
