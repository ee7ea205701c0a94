package records

import (
	"encoding/binary"
	"errors"
	"iter"
)

var errMalformed = errors.New("its records are malformed")

// Record is one record. Its bytes last until the Decoder opens another batch. Null is nil, and empty is not.
type Record struct {
	Offset     int64
	Timestamp  int64 // in milliseconds
	Key, Value []byte
	headers    []byte
}

// Decoder reads the records of one batch after another, and keeps its buffers. The zero Decoder is ready.
type Decoder struct {
	inflater
	rest       []byte
	left       int
	base, time int64
	fixedTime  bool
	err        error
}

// Open checks and decompresses a batch from Select. If that fails, Next finds nothing and Err says why.
func (d *Decoder) Open(batch Batch) {
	d.left, d.rest = 0, nil
	if d.err = batch.verify(); d.err != nil {
		return
	}
	if d.rest, d.err = d.inflate(batch[attributesAt+1]&codecBits, batch[headerSize:], maxInflated); d.err != nil {
		return
	}
	d.left, d.base, d.time = batch.Count(), batch.Base(), batch.int64(firstTimestampAt)
	if d.fixedTime = batch.LogAppendTime(); d.fixedTime {
		d.time = batch.int64(maxTimestampAt)
	}
}

// Err returns what was wrong with the open batch.
func (d *Decoder) Err() error { return d.err }

// Next reads the next record into r, and reports whether there was one.
func (d *Decoder) Next(r *Record) bool {
	if d.left <= 0 {
		if d.err == nil && (d.left < 0 || len(d.rest) > 0) {
			d.err = errMalformed
		}
		return false
	}
	body, end := field(d.rest, 0)
	elapsed, at := varint(body, 1) // after a byte of unused attributes
	delta, at := varint(body, at)
	r.Key, at = field(body, at)
	r.Value, at = field(body, at)
	if at >= len(body) {
		d.left, d.err = 0, errMalformed
		return false
	}
	r.Offset, r.Timestamp, r.headers = d.base+delta, d.time, body[at:]
	if !d.fixedTime {
		r.Timestamp += elapsed
	}
	if (len(r.headers) > 1 || r.headers[0] != 0) && !r.walkHeaders(func(_, _ []byte) bool { return true }) {
		d.left, d.err = 0, errMalformed
		return false
	}
	d.rest = d.rest[end:]
	d.left--
	return true
}

// Size is the number of bytes in the record's key, value and headers.
func (r *Record) Size() int { return len(r.Key) + len(r.Value) + len(r.headers) }

// Headers yields the key and value of each of the record's headers.
func (r *Record) Headers() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) { r.walkHeaders(yield) }
}

// walkHeaders reports whether it reached the end of well-formed headers.
func (r *Record) walkHeaders(yield func(key, value []byte) bool) bool {
	count, at := varint(r.headers, 0)
	for ; count > 0; count-- {
		var key, value []byte
		key, at = field(r.headers, at)
		if value, at = field(r.headers, at); at == invalid || key == nil || !yield(key, value) {
			return false
		}
	}
	return count == 0 && at == len(r.headers)
}

// invalid is a place past the end of any data. Reading from it returns it, so one check serves a run of reads.
const invalid = 1<<31 - 1

// varint returns the zigzag number at data[at:] and the place after it.
func varint(data []byte, at int) (int64, int) {
	if at >= len(data) {
		return 0, invalid
	}
	value, size := uint64(data[at]), 1
	if value >= 0x80 {
		if at+1 < len(data) && data[at+1] < 0x80 {
			value, size = value&0x7f|uint64(data[at+1])<<7, 2
		} else if value, size = binary.Uvarint(data[at:]); size <= 0 {
			return 0, invalid
		}
	}
	return int64(value>>1) ^ -int64(value&1), at + size
}

// field returns the bytes that follow the length at data[at:], or nil for a negative length, and the place after them.
func field(data []byte, at int) ([]byte, int) {
	size, at := varint(data, at)
	if size < 0 {
		return nil, at
	}
	if size > int64(len(data)-at) {
		return nil, invalid
	}
	end := at + int(size)
	return data[at:end], end
}
