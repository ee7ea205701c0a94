package avro

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"net/http"
	"net/url"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/options"
)

// Publisher is the options for writing values one by one, each after the id that a registry gave its schema.
type Publisher struct{ registry *registry }

// ReadPublisher reads those options. The one named schemaOption is the reader's, and is refused.
func ReadPublisher(set *options.Set, schemaOption string) Publisher {
	p := Publisher{readRegistry(set)}
	if _, given := set.Lookup(schemaOption); given {
		set.Fail(schemaOption, "the schema that is written is made from the columns, and goes to '%s'", urlOption)
	} else if p.registry == nil {
		set.Fail(urlOption, "writing Avro needs it")
	}
	return p
}

// Register makes the schema of fields, which Check allows, a version of the subject if it is not one yet.
// It returns what appends row i of a batch as a value. That is safe for concurrent use.
func (p Publisher) Register(ctx context.Context, subject string, fields []types.Field,
) (func(dst []byte, b *vec.Batch, i int) []byte, error) {
	schema, _ := json.Marshal(nullFirst.schemaOf(types.Struct(fields...), "topLevelRecord")) // only strings and numbers
	content, _ := json.Marshal(object{"schema": string(schema)})
	r, path := p.registry, "/subjects/"+url.PathEscape(subject)+"/versions"
	got, err := r.repeat(ctx, time.Second, func() (reply, error) {
		return r.exchange(ctx, http.MethodPost, path, bytes.NewReader(content))
	})
	switch {
	case err != nil:
		return nil, err
	case got.status == http.StatusConflict || got.status == http.StatusUnprocessableEntity:
		return nil, fault.Script("DATA_SOURCE_TABLE_SCHEMA_MISMATCH", "the schema registry at %s refuses the columns as a version of '%s': %s",
			r.base, subject, format.Excerpt([]byte(got.Message), 500)).
			WithHint("Give the columns the names and types that the subject has, or change its compatibility level.")
	case got.status != http.StatusOK || got.ID == 0:
		return nil, r.refusal(path, got.status)
	}
	frame := binary.BigEndian.AppendUint32([]byte{0}, got.ID)
	return func(dst []byte, b *vec.Batch, i int) []byte {
		return nullFirst.appendRecord(append(dst, frame...), b.Columns, i)
	}, nil
}
