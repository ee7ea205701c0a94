package debezium

import (
	"testing"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/options"
)

// FuzzDecode reads one value, under one schema, as each type. Whatever it is, the event gives one whole row.
func FuzzDecode(f *testing.F) {
	for _, schema := range []string{"", "io.debezium.data.Bits", "org.apache.kafka.connect.data.Decimal", "io.debezium.time.Date", "io.debezium.time.Time"} {
		for _, value := range []string{`"Bdw="`, `""`, `-9223372036854775808`, `true`, `{"scale":-3,"value":"/w=="}`, `[1,"x"]`, `"{\"a\":1}"`, `"P1Y2M3DT4H5M6.7S"`} {
			f.Add(schema, value)
		}
	}
	var rows [][]types.Field
	for _, name := range []string{"BOOLEAN", "INT", "DOUBLE", "DECIMAL(9,2)", "STRING", "BINARY", "DATE", "TIMESTAMP", "INTERVAL DAY TO SECOND",
		"INTERVAL YEAR TO MONTH", "ARRAY<DATE>", "MAP<STRING, DECIMAL(4,1)>", "STRUCT<a: INT>"} {
		t, err := types.Parse(name)
		if err != nil {
			f.Fatal(err)
		}
		rows = append(rows, Fields([]types.Field{{Name: "a", Type: t}}))
	}
	events := ReadFormat(options.New("", Options, nil))
	f.Fuzz(func(t *testing.T, schema, value string) {
		record := `{"schema":{"fields":[{"field":"after","fields":[{"field":"a","name":"` + schema + `"}]}]},"payload":{"op":"u","after":{"a":` + value + `}}}`
		for _, fields := range rows {
			decoder, err := events.NewDecoder(format.Projection{Fields: fields, Columns: format.All(fields), Zone: time.UTC})
			if err != nil {
				t.Fatal(err)
			}
			b := vec.NewBatch(types.Of(fields))
			_ = decoder.Decode([]byte(record), b.Columns)
			for _, column := range append(b.Columns, b.Columns[After].Children...) {
				if column.Len != 1 {
					t.Fatalf("a column of %s has %d rows", column.Type.SQL(), column.Len)
				}
			}
		}
	})
}
