package changelog

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/format/debezium"
)

// Origin names a column, and the places in a change event's row from which it is made.
type Origin struct {
	Name   string
	Places []int
}

// unavailable is what an upsert needs for the updates that leave out a large value which they have not changed.
type unavailable struct {
	earlier *vec.Batch
	// unknown has the keys whose rows lack such a value. They stop the query only at the epoch's end,
	// since the update may be a repeated one whose row is deleted again.
	unknown map[string]error
}

// encodeWithEarlier encodes a row with its unavailable values taken from the entry's, if that holds one.
func (o *upsert) encodeWithEarlier(b *vec.Batch, row int, id uint32, held bool) {
	if o.earlier == nil {
		o.earlier, o.unknown = vec.NewBatch(o.Columns), map[string]error{}
	}
	if o.earlier.Reset(); held {
		o.earlier.AppendEncoded(o.current.Get(id))
	}
	list, optional := b.Columns[len(o.Columns)+1].Children[0], b.Columns[len(o.Columns)+1].Children[1]
	from, to := list.Bounds(row)
	isLacking := func(place int) bool {
		return slices.Contains(vec.Values[int32](list.Children[0])[from:to], int32(place))
	}
	o.encoded = o.encoded[:0]
	for i, origin := range o.Origins {
		cause := "no earlier row of its key has been read"
		switch {
		case !slices.ContainsFunc(origin.Places, isLacking):
			o.encoded = b.Columns[i].Encode(o.encoded, row)
			continue
		case slices.ContainsFunc(origin.Places, func(place int) bool { return !isLacking(place) }):
			cause = "it is computed from other columns too, which can be done in a view instead"
		case held:
			o.encoded = o.earlier.Columns[i].Encode(o.encoded, 0)
			continue
		}
		if o.encoded = vec.Of(o.Columns[i], nil).Encode(o.encoded, 0); !vec.Values[bool](optional)[row] {
			o.unknown[string(o.table.Key(id))] = fault.Data("MALFORMED_RECORD_IN_PARSING",
				"an update has the placeholder for an unavailable (TOAST) value that the column %s needs, and %s", origin.Name, cause).
				WithHint("%s With 'mode' = 'PERMISSIVE' it is NULL.", debezium.UnavailableHint)
		}
	}
}
