package state

import (
	"cmp"
	"encoding/binary"
	"math/bits"
)

// hashBucketSize is about what one look-up in a HashFile reads, unless its index has to be sparser.
const hashBucketSize = 1 << 10

// HashFile is records on disk that are found by a hash, with one read. It never changes, so any number of
// goroutines can read it at once. A record is its hash, and its value after a length.
type HashFile struct {
	file    *scratch
	filter  filter
	buckets []uint32 // the first block of each, and then the number of blocks
	offsets []int64  // of each block, and then the file's size
}

// AddHashed adds a record for NewHashFile.
func (s *Sorter) AddHashed(hash uint64, value []byte) error {
	var key [8]byte
	binary.BigEndian.PutUint64(key[:], hash)
	return s.Add(key[:], value)
}

// NewHashFile drains a sorter into a file. Its index takes at most about mostBytes of memory.
func NewHashFile(s *Sorter, mostBytes int64) (*HashFile, error) {
	file, err := newScratch(s.Folder)
	if err != nil {
		return nil, err
	}
	const bucketMemory = 4 + 8
	buckets := max(min(s.bytes/hashBucketSize, mostBytes/2/bucketMemory), 1)
	f := &HashFile{file: file}
	var block []byte
	var hashes []uint64
	endBlock := func() (err error) {
		if len(block) > 0 {
			_, err = file.add(block)
			f.offsets, block = append(f.offsets, file.size), block[:0]
		}
		return err
	}
	count, next := s.count, 0 // the first bucket that has not begun
	begin := func(last int) {
		if f.buckets == nil { // only now has the sorter given its memory back
			f.buckets, f.offsets = make([]uint32, buckets+1), make([]int64, 1, buckets+1)
			f.filter = newFilter(int(count), int(mostBytes/2))
		}
		for ; next <= last; next++ {
			f.buckets[next] = uint32(len(f.offsets) - 1)
		}
	}
	err = s.Drain(func(key, value []byte) error {
		hash := binary.BigEndian.Uint64(key)
		if bucket := bucketOf(hash, int(buckets)); bucket >= next || len(block) >= transferSize {
			if err := endBlock(); err != nil {
				return err
			}
			begin(bucket)
		}
		if hashes = append(hashes, hash); len(hashes) == probeBatch {
			f.filter.add(hashes)
			hashes = hashes[:0]
		}
		block = AppendBytes(append(block, key...), value)
		return nil
	})
	if err = cmp.Or(err, endBlock(), file.finish()); err != nil {
		file.close()
		return nil, err
	}
	begin(int(buckets))
	f.filter.add(hashes)
	return f, nil
}

func bucketOf(hash uint64, buckets int) int {
	bucket, _ := bits.Mul64(hash, uint64(buckets))
	return int(bucket)
}

// Size returns the bytes that the file's index holds in memory.
func (f *HashFile) Size() int64 {
	return int64(filterLineSize*len(f.filter.lines) + 4*len(f.buckets) + 8*cap(f.offsets))
}

// Close removes the file.
func (f *HashFile) Close() { f.file.close() }

// HashReader is one goroutine's buffers for reading hash files.
type HashReader struct {
	window       window
	keys, likely []pair
	places       []int32
}

// Likely returns the places of the hashes that the file may have. They are valid until the next call.
func (r *HashReader) Likely(f *HashFile, hashes []uint64) []int32 {
	r.keys, r.places = r.keys[:0], r.places[:0]
	for place, hash := range hashes {
		r.keys = append(r.keys, pair{hash, uint32(place)})
	}
	r.likely = f.filter.sift(r.keys, r.likely[:0])
	for _, p := range r.likely {
		r.places = append(r.places, int32(p.value))
	}
	return r.places
}

// Scan visits the values whose hashes are from low through high, equal ones as they were added, while visit
// returns true. A value is valid during its call.
func (r *HashReader) Scan(f *HashFile, low, high uint64, visit func(value []byte) (more bool, err error)) error {
	buckets := len(f.buckets) - 1
	for i := f.buckets[bucketOf(low, buckets)]; i < f.buckets[bucketOf(high, buckets)+1]; i++ {
		block, err := r.window.read(f.file, extent{f.offsets[i], int(f.offsets[i+1] - f.offsets[i])})
		if err != nil {
			return err
		}
		for len(block) > 0 {
			hash := binary.BigEndian.Uint64(block)
			if hash > high {
				return nil
			}
			var value []byte
			if value, block = CutBytes(block[8:]); hash < low {
				continue
			}
			if more, err := visit(value); err != nil || !more {
				return err
			}
		}
	}
	return nil
}
