package records

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy/xerial"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// xerialFraming is a choice beside the codecs: Snappy as Java writes it.
const xerialFraming = codecZstd + 1

// compress returns the compressed data, and its codec.
func compress(choice int, data []byte) ([]byte, int16) {
	switch choice {
	case codecNone:
		return data, codecNone
	case xerialFraming:
		return xerial.Encode(nil, data), codecSnappy
	}
	compressor, _ := kgo.DefaultCompressor([]kgo.CompressionCodec{
		kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
	}[choice-1])
	compressed, codec := compressor.Compress(new(bytes.Buffer), data)
	return compressed, int16(codec)
}

func seal(data []byte) []byte {
	binary.BigEndian.PutUint32(data[lengthAt:], uint32(len(data)-lengthEnd))
	binary.BigEndian.PutUint32(data[crcAt:], crc32.Checksum(data[attributesAt:], castagnoli))
	return data
}

func encode(batch kmsg.RecordBatch, codec int, records ...kmsg.Record) []byte {
	var body []byte
	for _, record := range records {
		record.Length = int32(len(record.AppendTo(nil)) - 1)
		body = record.AppendTo(body)
	}
	var bits int16
	batch.Records, bits = compress(codec, body)
	batch.Magic, batch.NumRecords, batch.Attributes = 2, int32(len(records)), batch.Attributes|bits
	return seal(batch.AppendTo(nil))
}

func randomBytes(random *rand.Rand) []byte {
	if random.IntN(4) == 0 {
		return nil
	}
	return bytes.Repeat([]byte{byte(random.Int())}, []int{0, 5, 100, 9000}[random.IntN(4)])
}

// randomLog writes plain batches and the interleaved transactions of three producers, with gaps from compaction.
func randomLog(random *rand.Rand) (data []byte, aborted []Aborted) {
	open := map[int64]int64{}
	offset := random.Int64N(1 << 40)
	for range 12 {
		producer := random.Int64N(4) - 1
		batch := kmsg.RecordBatch{
			FirstOffset: offset, ProducerID: producer, FirstTimestamp: random.Int64N(1 << 41), MaxTimestamp: 1 << 41,
			Attributes: int16(random.IntN(2)) * logAppendTimeBit,
		}
		first, inside := open[producer]
		if producer >= 0 {
			batch.Attributes |= transactionalBit
		}
		if inside && random.IntN(2) == 0 {
			commit := byte(random.IntN(2))
			if delete(open, producer); commit == 0 {
				aborted = append(aborted, Aborted{producer, first})
			}
			batch.Attributes |= controlBit
			data, offset = append(data, encode(batch, codecNone, kmsg.Record{Key: []byte{0, 0, 0, commit}})...), offset+1
			continue
		}
		if producer >= 0 && !inside {
			open[producer] = offset
		}
		var records []kmsg.Record
		for range random.IntN(5) {
			record := kmsg.Record{
				OffsetDelta: batch.LastOffsetDelta, TimestampDelta64: random.Int64N(1<<34) - 1<<33,
				Key: randomBytes(random), Value: randomBytes(random),
			}
			for range random.IntN(3) {
				record.Headers = append(record.Headers, kmsg.Header{Key: string(randomBytes(random)), Value: randomBytes(random)})
			}
			records, batch.LastOffsetDelta = append(records, record), batch.LastOffsetDelta+1+random.Int32N(99)
		}
		data = append(data, encode(batch, random.IntN(6)*min(1, len(records)), records...)...)
		offset += int64(batch.LastOffsetDelta) + 1 + random.Int64N(3)
	}
	return data, aborted
}

func show(data []byte) string { return fmt.Sprintf(" %t:%d:%.1x", data == nil, len(data), data) }

func decodeAll(d *Decoder, data []byte, from int64, aborted []Aborted) (lines []string, next int64, err error) {
	batches, next, err := Select(data, from, aborted)
	for _, batch := range batches {
		var r Record
		for d.Open(batch); d.Next(&r); {
			line := fmt.Sprint(r.Offset, r.Timestamp, batch.LogAppendTime()) + show(r.Key) + show(r.Value)
			for key, value := range r.Headers() {
				line += show(key) + show(value)
			}
			if r.Offset >= from {
				lines = append(lines, line)
			}
		}
		err = errors.Join(err, d.Err())
	}
	return lines, next, err
}

func TestAgainstFranzGo(t *testing.T) {
	var decoder Decoder
	decompressor, total := kgo.DefaultDecompressor(), 0
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 1))
		data, aborted := randomLog(random)
		from := Batch(data).Base() + random.Int64N(Batch(data).Next()-Batch(data).Base())
		data = data[:len(data)-random.IntN(2)*random.IntN(len(data)/2)]
		response := kmsg.FetchResponseTopicPartition{RecordBatches: data}
		for _, a := range aborted {
			response.AbortedTransactions = append(response.AbortedTransactions,
				kmsg.FetchResponseTopicPartitionAbortedTransaction{ProducerID: a.Producer, FirstOffset: a.First})
		}
		fetched, wantNext := kgo.ProcessFetchPartition(
			kgo.ProcessFetchPartitionOpts{Offset: from, IsolationLevel: kgo.ReadCommitted()}, &response, decompressor, nil)
		var want []string
		for _, r := range fetched.Records {
			line := fmt.Sprint(r.Offset, r.Timestamp.UnixMilli(), r.Attrs.TimestampType() == 1) + show(r.Key) + show(r.Value)
			for _, header := range r.Headers {
				line += show([]byte(header.Key)) + show(header.Value)
			}
			want = append(want, line)
		}
		got, next, err := decodeAll(&decoder, data, from, aborted)
		if err != nil || fetched.Err != nil || next != wantNext || !slices.Equal(got, want) {
			t.Fatalf("seed %d:\n got %q to %d, %v\nwant %q to %d, %v", seed, got, next, err, want, wantNext, fetched.Err)
		}
		total += len(got)
	}
	if total < 500 {
		t.Fatalf("only %d records were compared", total)
	}
}

func TestEveryFlippedBitIsCaught(t *testing.T) {
	for _, attributes := range []int16{0, controlBit} {
		data := encode(kmsg.RecordBatch{Attributes: attributes}, codecNone, kmsg.Record{Value: []byte("value")})
		for bit := magicAt * 8; bit < len(data)*8; bit++ {
			damaged := slices.Clone(data)
			damaged[bit/8] ^= 1 << (bit % 8)
			if _, _, err := decodeAll(new(Decoder), damaged, 0, nil); err == nil {
				t.Fatalf("bit %d went unnoticed", bit)
			}
		}
	}
}

func TestOldFormat(t *testing.T) {
	message := kmsg.MessageV1{Magic: 1, MessageSize: 23, Value: []byte("x")}
	if _, _, err := Select(message.AppendTo(nil), 0, nil); !errors.Is(err, ErrOldFormat) {
		t.Fatal(err)
	}
}

func TestInflationIsBounded(t *testing.T) {
	const limit = 1 << 20
	var f inflater
	for _, codec := range []int{codecGzip, codecSnappy, codecLZ4, codecZstd, xerialFraming} {
		for size, want := range map[int]error{limit: nil, limit + 1: errTooLarge} {
			data, bits := compress(codec, make([]byte, size))
			if _, err := f.inflate(byte(bits), data, limit); !errors.Is(err, want) {
				t.Errorf("codec %d, %d bytes: %v", codec, size, err)
			}
		}
	}
}

func FuzzBatch(f *testing.F) {
	for codec := range 6 {
		f.Add(encode(kmsg.RecordBatch{LastOffsetDelta: 1}, codec,
			kmsg.Record{Key: []byte("k"), Headers: []kmsg.Header{{Key: "h"}}}, kmsg.Record{OffsetDelta: 1, Value: []byte("v")}))
	}
	var decoder Decoder
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _, _ = decodeAll(&decoder, data, 0, nil)
		if len(data) < headerSize {
			return
		}
		// With a good checksum, damage reaches the codecs and the records.
		batch := Batch(seal(slices.Clone(data)))
		_, _, _ = decodeAll(&decoder, batch, 0, []Aborted{{}})
		count := 0
		for decoder.Open(batch); decoder.Next(new(Record)); {
			count++
		}
		if decoder.Err() == nil && count != batch.Count() {
			t.Fatalf("read %d of %d records without an error", count, batch.Count())
		}
	})
}
