package parquet

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	meta "github.com/parquet-go/parquet-go/format"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

func columnOf[T any](t *types.Type, values ...T) *vec.Vector {
	v := vec.New(t)
	for _, value := range values {
		v.AppendBoxed(value)
	}
	return v
}

func withFooter(data []byte, change func(*meta.FileMetaData)) []byte {
	old := must(readFooter(bytes.NewReader(data), int64(len(data))))
	var footer meta.FileMetaData
	must(decodeThrift(old, &footer))
	change(&footer)
	changed := must(thrift.Marshal(new(thrift.CompactProtocol), &footer))
	return slices.Concat(data[:len(data)-8-len(old)], binary.LittleEndian.AppendUint32(changed, uint32(len(changed))), []byte(magic))
}

// The numbers are what Spark 4.1 stored in LEGACY mode in Los Angeles, and what it read back.
func TestJulianDatesAndTimes(t *testing.T) {
	days := columnOf[int32](types.Date, -719164, -735527, -354222, -354220, -141428, -141427, 19782)
	gregorianDays := columnOf[int32](types.Date, -719162, -735525, -354227, -354226, -141438, -141427, 19782)
	stored := []int64{-62135740800000000, -30604665600000001, -12219307200000000, -5364633600000000, -2209003200000000, 1709197323000000}
	times, local := columnOf(types.Timestamp, stored...), columnOf(types.TimestampNTZ, stored...)
	gregorianTimes := columnOf[int64](types.Timestamp,
		-62135568422000000, -30605098022000001, -12220171622000000, -5364634022000000, -2209003200000000, 1709197323000000)
	for _, test := range []struct {
		version, flag string
		stored, want  *vec.Vector
	}{
		{"4.1.2", "legacyDateTime", days, gregorianDays},
		{"2.4.8", "", days, gregorianDays},
		{"4.1.2", "legacyINT96", days, days},
		{"4.1.2", "legacyDateTime", times, gregorianTimes},
		{"4.1.2", "legacyDateTime", local, local},
		{"3.0.0", "", times, times},
	} {
		data := withFooter(encodeColumn(test.stored), func(footer *meta.FileMetaData) {
			for key, value := range map[string]string{"version": test.version, test.flag: "", "timeZone": "America/Los_Angeles"} {
				footer.KeyValueMetadata = append(footer.KeyValueMetadata, meta.KeyValue{Key: "org.apache.spark." + key, Value: value})
			}
		})
		sameRows(t, must(decode(data, nil)), &vec.Batch{Columns: []*vec.Vector{test.want}, Len: test.want.Len})
	}
}

func TestChunkSizesOfOldParquetMR(t *testing.T) {
	column := columnOf(types.String, slices.Repeat([]string{"tea", "cake"}, 50)...)
	for writer, readable := range map[string]bool{
		"parquet-mr": true, "parquet-mr version 1.2.8 (build 1)": true, "parquet-mr version 1.2.9": false, "parquet-mr version 1.10.1": false,
	} {
		rows, err := decode(withFooter(encodeColumn(column), func(footer *meta.FileMetaData) {
			footer.CreatedBy = writer
			footer.RowGroups[0].Columns[0].MetaData.TotalCompressedSize -= 14
		}), nil)
		if (err == nil) != readable || readable && rows.Len != column.Len {
			t.Errorf("%s: %v", writer, err)
		}
	}
}
