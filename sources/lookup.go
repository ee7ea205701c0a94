package sources

import (
	"context"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors/lookup"
	"github.com/mbatch-engine/mbatch/internal/data/gotype"
	"github.com/mbatch-engine/mbatch/internal/data/types"
)

// Lookup returns a table that a query can ask by key, and that find answers: with no rows for a miss.
// Key and Row are structs, and each field of Key is also one of Row. Many calls run at once.
//
// Name it with Session.Read and CreateOrReplaceTempView, and join it FOR SYSTEM_TIME AS OF PROCTIME().
func Lookup[Key, Row any](find func(context.Context, Key) ([]Row, error), options connector.LookupOptions) connector.LookupSource {
	return lookupFunction[Key, Row]{find, options}
}

type lookupFunction[Key, Row any] struct {
	find    func(context.Context, Key) ([]Row, error)
	options connector.LookupOptions
}

func (f lookupFunction[Key, Row]) Describe() (connector.SourceInfo, error) {
	if _, err := gotype.NewRowWriter[Key](); err != nil {
		return connector.SourceInfo{}, err
	}
	rows, err := gotype.NewRowWriter[Row]()
	if err != nil {
		return connector.SourceInfo{}, err
	}
	return connector.SourceInfo{Description: gotype.NameOf(f.find), Kind: "function", Static: true, Schema: types.ArrowSchema(rows.Fields)}, nil
}

func (f lookupFunction[Key, Row]) Open(context.Context, connector.ReadSpec) (connector.Reader, error) {
	return nil, lookup.OnlyLookups(gotype.NameOf(f.find))
}

func (f lookupFunction[Key, Row]) DescribeLookup() ([]string, connector.LookupOptions) {
	keys, err := gotype.NewRowWriter[Key]()
	if err != nil {
		return nil, f.options // Describe has reported it
	}
	return types.Names(keys.Fields), f.options
}

func (f lookupFunction[Key, Row]) OpenLookup(_ context.Context, spec connector.LookupSpec) (connector.Lookup, error) {
	fields, err := types.FromArrow(spec.Schema.Fields())
	if err != nil {
		return nil, err
	}
	return lookup.NewFunction(gotype.Pick(fields, spec.Keys), f.find)
}
