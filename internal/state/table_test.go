package state

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/mbatch-engine/mbatch/internal/types"
	"github.com/mbatch-engine/mbatch/internal/vec"
)

type modelEntry struct {
	text   string
	expiry int64
}

// shardedTable is a table of texts under string keys, and its checkpoint.
type shardedTable struct {
	shards []*Table
	texts  []*Blobs
	log    [][]byte
}

func (s *shardedTable) restart(shards int) {
	s.shards, s.texts = nil, nil
	layout := Layout{Columns: []string{"text"}}
	for range shards {
		s.texts = append(s.texts, &Blobs{})
		s.shards = append(s.shards, NewTable(layout, -1, s.texts[len(s.texts)-1]))
	}
	for _, block := range s.log {
		Restore(s.shards, layout, block)
	}
}

func (s *shardedTable) intern(key string) (*Table, *Blobs, uint32) {
	var keys Keys
	keys.Encode([]*vec.Vector{vec.Of(types.String, key)}, 1)
	shard := Shard(keys.Hashes[0], len(s.shards))
	ids, _ := s.shards[shard].Intern(&keys)
	return s.shards[shard], s.texts[shard], ids[0]
}

func (s *shardedTable) checkpoint(full bool) (total Stats) {
	if full {
		s.log = nil
	}
	for _, shard := range s.shards {
		stats, _ := shard.Checkpoint(full, func(block []byte) error { s.log = append(s.log, slices.Clone(block)); return nil })
		total.Add(stats)
	}
	return total
}

func (s *shardedTable) contents() map[string]modelEntry {
	found := map[string]modelEntry{}
	for i, shard := range s.shards {
		_ = shard.VisitAll(func(ids []uint32) error {
			keys := vec.New(types.String)
			shard.AppendKeys([]*vec.Vector{keys}, ids)
			for row, id := range ids {
				found[keys.Get(row).(string)] = modelEntry{string(s.texts[i].Get(id)), shard.Expiry(id)}
			}
			return nil
		})
	}
	return found
}

func TestTableAgreesWithAMapAcrossRestores(t *testing.T) {
	for seed := range uint64(20) {
		random, model, s := rand.New(rand.NewPCG(seed, 0)), map[string]modelEntry{}, &shardedTable{}
		s.restart(1)
		for epoch := range int64(40) {
			now := (epoch - 10) * 100_000
			for range random.IntN(400) {
				key := fmt.Sprint(random.IntN(300))
				table, texts, id := s.intern(key)
				if random.IntN(5) == 0 {
					table.Delete(id)
					delete(model, key)
					continue
				}
				text, expiry := strings.Repeat(key, random.IntN(30)), []int64{Never, now + random.Int64N(900_000)}[random.IntN(2)]
				table.Touch(id)
				texts.Append(id, []byte(text))
				table.SetExpiry(id, expiry)
				model[key] = modelEntry{model[key].text + text, expiry}
			}
			for _, shard := range s.shards {
				_ = shard.Evict(now, nil)
			}
			maps.DeleteFunc(model, func(_ string, e modelEntry) bool { return e.expiry <= now })
			full := random.IntN(8) == 0
			stats := s.checkpoint(full)
			if size := len(slices.Concat(s.log...)); full && stats.StoredBytes != int64(size) {
				t.Fatalf("seed %d: a full checkpoint has %d bytes, but the stats say %d", seed, size, stats.StoredBytes)
			}
			if random.IntN(3) == 0 {
				s.restart(1 + random.IntN(5))
			}
			if !maps.Equal(s.contents(), model) || stats.Entries != int64(len(model)) {
				t.Fatalf("seed %d, epoch %d: the table and the map differ", seed, epoch)
			}
		}
	}
}

func TestCheckpointHoldsOnlyWhatChanged(t *testing.T) {
	s := &shardedTable{}
	s.restart(1)
	for i := range 10_000 {
		s.intern(fmt.Sprint(i))
	}
	s.checkpoint(false)
	s.log = nil
	table, _, id := s.intern("7")
	table.Touch(id)
	table, _, id = s.intern("never checkpointed")
	table.Delete(id)
	s.checkpoint(false)
	if got, want := string(slices.Concat(s.log...)), "\x03\x01\x017\x00"; len(got) != 2+len(want) || got[2:] != want {
		t.Errorf("the checkpoint is %q", got)
	}
}

func TestColumnWiseKeysEqualRowWiseKeys(t *testing.T) {
	pair := types.Struct(types.Field{Name: "a", Type: types.Int}, types.Field{Name: "b", Type: types.Double})
	columns := []*vec.Vector{
		vec.Of(types.BigInt, int64(1), nil, int64(-1)),
		vec.Of(pair, nil, []any{int32(1), math.Copysign(0, -1)}, []any{nil, math.NaN()}),
		vec.Of(types.Boolean, true, false, nil),
	}
	vec.Values[int64](columns[0])[1] = 99 // the slot under a NULL is arbitrary
	var keys Keys
	keys.Encode(columns, 3)
	for i := range 3 {
		var want []byte
		for _, column := range columns {
			want = column.EncodeKey(want, i)
		}
		if !slices.Equal(keys.At(i), want) {
			t.Errorf("row %d: %x, want %x", i, keys.At(i), want)
		}
	}
}

func BenchmarkIntern(b *testing.B) {
	for _, distinct := range []int64{1000, 1_000_000} {
		b.Run(fmt.Sprint(distinct), func(b *testing.B) {
			table, column, keys := NewTable(Layout{}, 9), vec.New(types.BigInt), &Keys{}
			values := vec.Extend[int64](column, vec.ChunkRows)
			for b.Loop() {
				for i := range values {
					values[i] = rand.Int64N(distinct)
				}
				keys.Encode([]*vec.Vector{column}, column.Len)
				table.Intern(keys)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*vec.ChunkRows), "ns/key")
		})
	}
}
