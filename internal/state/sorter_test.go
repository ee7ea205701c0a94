package state

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/mbatch-engine/mbatch/internal/data/memory"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

func spaceOf(limit int64, folder string) Space {
	return Space{memory.NewExactPool(limit).ReserveSpillable("the test", nil), folder}
}

func TestASorterIsStableInAnyMemory(t *testing.T) {
	for _, c := range []struct {
		name                    string
		limit, keep             int64
		records, width, keySize int
		generations             int
	}{
		{"in memory", 1 << 30, -1, 20_000, 10, 8, 0},
		{"long keys", 1 << 20, -1, 50_000, 100, 24, 1},
		{"merged early", 1, -1, 1500, 60_000, 8, 2},
		{"first few", 1 << 30, 7, 50_000, 10, 24, 0},
		{"none", 1 << 30, 0, 20_000, 10, 8, 0},
		{"first many", 1, 15_000, 50_000, 100, 8, 1},
	} {
		s, random, generations := NewSorter(spaceOf(c.limit, t.TempDir())), rand.New(rand.NewPCG(1, 2)), 0
		s.Keep = c.keep
		var want, got [][2]uint64
		key, value := make([]byte, c.keySize), make([]byte, c.width)
		for number := range uint64(c.records) {
			want = append(want, [2]uint64{random.Uint64N(500), number})
			binary.BigEndian.PutUint64(key[len(key)-8:], want[number][0])
			if binary.BigEndian.PutUint64(value, number); !s.Wants(key) {
				continue
			}
			if err := s.Add(key, value); err != nil {
				t.Fatal(err)
			}
			if len(s.runs) > 0 {
				generations = s.runs[0].generation + 1
			}
		}
		err := s.Drain(func(key, value []byte) error {
			got = append(got, [2]uint64{binary.BigEndian.Uint64(key[len(key)-8:]), binary.BigEndian.Uint64(value)})
			return nil
		})
		if slices.SortStableFunc(want, func(a, b [2]uint64) int { return cmp.Compare(a[0], b[0]) }); c.keep >= 0 {
			want = want[:c.keep]
		}
		if err != nil || !slices.Equal(got, want) || generations != c.generations || s.Memory.Size() != 0 {
			t.Errorf("%s: %d of %d records in %d generations, with %d bytes left: %v", c.name, len(got), len(want), generations, s.Memory.Size(), err)
		}
	}
}

func TestARowLargerThanThePoolIsRefusedByName(t *testing.T) {
	err := NewSorter(spaceOf(1<<20, t.TempDir())).Add(nil, make([]byte, 9<<20))
	if e := fault.As(err); e == nil || e.Class != memory.Class || !strings.HasPrefix(e.Message(), "one row of the test needs 10 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestAHashFileFindsEachHashsValuesInOrder(t *testing.T) {
	s, random, want := NewSorter(spaceOf(1<<20, t.TempDir())), rand.New(rand.NewPCG(3, 4)), map[uint64][]string{}
	for number := range 60_000 {
		hash := []uint64{0, math.MaxUint64, random.Uint64N(9000) * 0x9e3779b97f4a7c15}[min(random.IntN(6), 2)]
		want[hash] = append(want[hash], fmt.Sprintf("%040d", number))
		if err := s.AddHashed(hash, fmt.Appendf(nil, "%040d", number)); err != nil {
			t.Fatal(err)
		}
	}
	f, err := NewHashFile(s, 1<<20)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	want[12345] = nil
	var r HashReader
	for hash, values := range want {
		var got []string
		err := r.Scan(f, hash, hash, func(value []byte) (bool, error) {
			got = append(got, string(value))
			return true, nil
		})
		if err != nil || !slices.Equal(got, values) || values != nil && len(r.Likely(f, []uint64{hash})) != 1 {
			t.Fatalf("%x has %d of its %d values: %v", hash, len(got), len(values), err)
		}
	}
}
