package compare

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/tool/latency"
)

// generated is how many different records are made up for a table.
const generated = 8191

type timeField struct {
	start  []byte // its key, up to the opening quote
	layout string
}

// newRecords returns the load for a table: the sample's records over and over, or made-up ones if it has none.
// Either way each timestamp column has the record's scheduled time, so that windows close as they would live.
func newRecords(fields []types.Field, sample []byte) (latency.Records, error) {
	objects, err := readSample(sample)
	if err != nil {
		return nil, err
	}
	var times []timeField
	var counter []byte // the key of a made-up id, which never repeats
	fixed := slices.DeleteFunc(slices.Clone(fields), func(field types.Field) bool {
		key, _ := json.Marshal(field.Name)
		switch {
		case field.Type.IsTimestamp():
			layout := "2006-01-02T15:04:05.000000"
			if field.Type.Kind == types.KindTimestamp {
				layout += "Z"
			}
			times = append(times, timeField{append(key, `:"`...), layout})
		case sample == nil && strings.EqualFold(field.Name, "id") && field.Type.Kind == types.KindBigInt:
			counter = append(key, ':')
		default:
			return false
		}
		for _, object := range objects {
			maps.DeleteFunc(object, func(name string, _ any) bool { return strings.EqualFold(name, field.Name) })
		}
		return true
	})
	for random := rand.New(rand.NewPCG(1, 2)); sample == nil && len(objects) < generated; {
		objects = append(objects, makeUp(random, "", types.Struct(fixed...)).(map[string]any))
	}
	starts := make([][]byte, len(objects))
	for i, object := range objects {
		text, _ := json.Marshal(object) // of what JSON held, or makeUp gave
		if starts[i] = text[:len(text)-1]; len(object) > 0 {
			starts[i] = append(starts[i], ',')
		}
	}
	return func(dst []byte, n int, scheduled time.Time) []byte {
		if dst = append(dst, starts[n%len(starts)]...); counter != nil {
			dst = append(strconv.AppendInt(append(dst, counter...), int64(n), 10), ',')
		}
		for _, field := range times {
			dst = append(scheduled.UTC().AppendFormat(append(dst, field.start...), field.layout), `",`...)
		}
		return dst
	}, nil
}

func readSample(sample []byte) (objects []map[string]any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(sample))
	for decoder.UseNumber(); decoder.More() || sample != nil && objects == nil; {
		var object map[string]any
		if err := decoder.Decode(&object); err != nil || object == nil {
			return nil, fault.Script("INVALID_USAGE", "--sample: record %d is not a JSON object", len(objects)+1)
		}
		objects = append(objects, object)
	}
	return objects, nil
}

// makeUp returns a value of a type, as encoding/json takes it. Numbers are from 0 to 999, if the type holds them.
func makeUp(random *rand.Rand, name string, t *types.Type) any {
	switch n := random.IntN(1000); {
	case t.Kind == types.KindBoolean:
		return n%2 == 0
	case t.Kind == types.KindTinyInt:
		return n % 100
	case t.IsIntegral():
		return n
	case t.IsFloating():
		return float64(n) + float64(random.IntN(4))/4
	case t.Kind == types.KindDecimal:
		return n % []int{1, 10, 100, 1000}[min(t.Precision-t.Scale, 3)]
	case t.Kind == types.KindString:
		return fmt.Sprint(name, "-", n%100)
	case t.Kind == types.KindBinary:
		return fmt.Append(nil, n)
	case t.Kind == types.KindDate:
		return time.Now().UTC().Format(time.DateOnly)
	case t.IsTimestamp():
		return time.Now().UTC().Format("2006-01-02T15:04:05")
	case t.Kind == types.KindArray:
		return []any{makeUp(random, name, t.Elem), makeUp(random, name, t.Elem)}
	case t.Kind == types.KindMap && t.Key.Kind == types.KindString:
		return map[string]any{fmt.Sprint("key-", n%10): makeUp(random, name, t.Elem)}
	case t.Kind == types.KindStruct:
		object := map[string]any{}
		for _, field := range t.Fields {
			object[field.Name] = makeUp(random, field.Name, field.Type)
		}
		return object
	default:
		return nil
	}
}
