// Package records decodes Kafka's record batches (message format 2) in place.
package records

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
)

// Where the fields of a batch's header lie.
const (
	lengthAt          = 8
	lengthEnd         = 12 // the length counts the bytes from here
	magicAt           = 16
	crcAt             = 17
	attributesAt      = 21 // the CRC covers the bytes from here
	lastOffsetDeltaAt = 23
	firstTimestampAt  = 27
	maxTimestampAt    = 35
	producerAt        = 43
	countAt           = 57
	headerSize        = 61
)

// The bits of a batch's attributes.
const (
	codecBits        = 0x07
	logAppendTimeBit = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
)

// ErrOldFormat is the error for messages that Kafka wrote before 0.11.
var ErrOldFormat = errors.New("it is in a message format from before Kafka 0.11, which is not supported")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Batch is the bytes of one whole batch.
type Batch []byte

func (b Batch) int32(at int) int32 { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b Batch) int64(at int) int64 { return int64(binary.BigEndian.Uint64(b[at:])) }
func (b Batch) has(bit byte) bool  { return b[attributesAt+1]&bit != 0 }

// Base is the first offset that the batch was written with.
func (b Batch) Base() int64 { return b.int64(0) }

// Next is the offset after the batch. It stays the same when compaction removes the batch's last records.
func (b Batch) Next() int64 { return b.Base() + int64(b.int32(lastOffsetDeltaAt)) + 1 }

// Count is the number of records in the batch.
func (b Batch) Count() int { return int(b.int32(countAt)) }

// LogAppendTime reports whether the broker, and not the producer, chose the timestamps.
func (b Batch) LogAppendTime() bool { return b.has(logAppendTimeBit) }

func (b Batch) verify() error {
	if crc32.Checksum(b[attributesAt:], castagnoli) != uint32(b.int32(crcAt)) {
		return errors.New("its checksum is wrong")
	}
	return nil
}

// Aborted is a transaction that was aborted, as a fetch reports it.
type Aborted struct{ Producer, First int64 }

// Select returns the batches of one fetched partition that hold records for a reader at offset from, and the offset
// after the last whole batch. It leaves out markers, aborted transactions and a last batch that is cut short.
// It checks the CRC of what it leaves out; Decoder checks the rest. After an error, next is where the bad batch is.
func Select(data []byte, from int64, aborted []Aborted) (batches []Batch, next int64, err error) {
	slices.SortFunc(aborted, func(a, b Aborted) int { return cmp.Compare(a.First, b.First) })
	filter := abortFilter{ahead: aborted}
	next = from
	for len(data) > magicAt {
		if magic := data[magicAt]; magic < 2 {
			return batches, next, ErrOldFormat
		} else if magic > 2 {
			return batches, next, fmt.Errorf("it is in the unknown message format %d", magic)
		}
		size := int64(Batch(data).int32(lengthAt)) + lengthEnd
		if size < headerSize {
			return batches, next, fmt.Errorf("its length of %d bytes is less than a header's", size)
		}
		if size > int64(len(data)) {
			break
		}
		batch := Batch(data[:size:size])
		data = data[size:]
		dropped, err := filter.drops(batch)
		if err != nil {
			return batches, next, err
		}
		if !dropped && batch.Count() != 0 && batch.Next() > next {
			batches = append(batches, batch)
		} else if err := batch.verify(); err != nil {
			return batches, next, err
		}
		next = max(next, batch.Next())
	}
	return batches, next, nil
}

// abortFilter follows which producers are inside an aborted transaction as batches pass in order.
type abortFilter struct {
	ahead    []Aborted // by first offset
	aborting map[int64]bool
}

func (f *abortFilter) drops(batch Batch) (bool, error) {
	for len(f.ahead) > 0 && f.ahead[0].First < batch.Next() {
		if f.aborting == nil {
			f.aborting = map[int64]bool{}
		}
		f.aborting[f.ahead[0].Producer] = true
		f.ahead = f.ahead[1:]
	}
	producer := batch.int64(producerAt)
	if !batch.has(controlBit) {
		return batch.has(transactionalBit) && f.aborting[producer], nil
	}
	if f.aborting[producer] {
		// A marker's key is a version and a type, of which 0 is an abort. Compaction may have emptied the batch.
		var markers Decoder
		var marker Record
		if markers.Open(batch); markers.Next(&marker) && len(marker.Key) >= 4 && marker.Key[2]|marker.Key[3] == 0 {
			delete(f.aborting, producer)
		}
		return true, markers.Err()
	}
	return true, nil
}
