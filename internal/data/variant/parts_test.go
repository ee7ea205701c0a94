package variant_test

import (
	"testing"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/text"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/variant"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

func TestShreddedPartsComeTogether(t *testing.T) {
	layout, err := types.Parse(`STRUCT<metadata: BINARY, value: BINARY, typed_value: STRUCT<
		b: STRUCT<value: BINARY, typed_value: ARRAY<STRUCT<value: BINARY, typed_value: INT>>>>>`)
	if err != nil {
		t.Fatal(err)
	}
	type row = []any
	keys, restOfA, seven := []byte("\x01\x01\x00\x01a"), []byte("\x02\x01\x00\x00\x01\x04"), []byte("\x0c\x07")
	for want, parts := range map[string]row{
		`{"a":true,"b":[1,7,null]}`: {keys, restOfA, row{row{nil, row{row{nil, int32(1)}, row{seven, nil}, row{nil, nil}}}}},
		`{"b":7}`:                   {keys, nil, row{row{seven, nil}}},
		`{}`:                        {keys, nil, row{row{nil, nil}}},
		`7`:                         {keys, seven, nil},
		"MALFORMED_VARIANT":         {keys, restOfA[:4], nil},
	} {
		out, got := vec.New(types.Variant), ""
		if err := variant.AppendParts(out, vec.Of(layout, parts)); err != nil {
			got = fault.As(err).Class
		} else {
			got = string(text.Append(nil, out, 0, time.UTC))
		}
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
