package group

import (
	"encoding/binary"

	"github.com/mbatch-engine/mbatch/internal/state"
)

// primitives is the values, lists, maps and timers of all keys. Each element is an entry of its own, whose key is
// that of its owner, the kind and name of its Variable, and which part of that it is.
type primitives struct {
	values, timers *blobTable
	owner          []byte // the key at hand
	hash           uint64
	walking        int     // walks under way, during which no sequence is renumbered
	due            []int64 // the timers of the key that fire in this epoch, in order
	dueThrough     int64

	key, value []byte // scratch
	one        state.Keys
}

// blobTable is a table with one byte string for each entry.
type blobTable struct {
	*state.Table
	blobs state.Blobs
}

func newBlobTable(layout state.Layout) *blobTable {
	t := &blobTable{}
	t.Table = state.NewTable(layout, -1, &t.blobs)
	return t
}

func (t *blobTable) set(id uint32, value []byte, expiry int64) {
	t.Touch(id)
	t.blobs.Set(id, value)
	t.SetExpiry(id, expiry)
}

func (p *primitives) open(spec Spec) {
	p.values = newBlobTable(state.Layout{
		Name: "state variables", Columns: []string{"value"}, Clock: state.TimeToLive,
	})
	p.timers = newBlobTable(spec.timedLayout("timers"))
}

// evict runs before any call of an epoch, so that what a function finds has not expired.
func (g *Group) evict() error { return g.values.Evict(g.Now, nil) }

// Variable names a value, a list or a map that every key has.
type Variable struct {
	Name string
	TTL  int64 // microseconds from an element's last write until it is gone, or 0 for ever
}

// The kinds of variable and their parts, as checkpoints store them.
const (
	kindValue, kindList, kindMap, kindTimers byte = 'v', 'l', 'm', 't'
	partHeader, partSlot, partEntry          byte = 'h', 's', 'e'
)

// variable is a Variable of the key at hand.
type variable struct {
	*Group
	Variable
	kind byte
}

func (v variable) expiry() int64 {
	if v.TTL == 0 {
		return state.Never
	}
	return v.Now + v.TTL
}

func (v variable) keyOf(part byte, suffix []byte) *state.Keys {
	key := append(append(v.key[:0], v.owner...), v.kind)
	key = append(binary.AppendUvarint(key, uint64(len(v.Name))), v.Name...)
	v.key = append(append(key, part), suffix...)
	v.one.Reset()
	v.one.AppendUnder(v.hash, v.key)
	return &v.one
}

func (v variable) find(t *blobTable, part byte, suffix []byte) (id uint32, found bool) {
	id = t.Find(v.keyOf(part, suffix))[0]
	return id, id != state.Missing
}

func (v variable) intern(t *blobTable, part byte, suffix []byte) (id uint32, added bool) {
	ids, places := t.Intern(v.keyOf(part, suffix))
	return ids[0], len(places) > 0
}

// The bytes that the following methods return are valid until the next call of any.

// Value returns a value, or nil.
func (g *Group) Value(name Variable) []byte {
	if id, found := (variable{g, name, kindValue}).find(g.values, partEntry, nil); found {
		return g.values.blobs.Get(id)
	}
	return nil
}

// SetValue replaces a value.
func (g *Group) SetValue(name Variable, value []byte) {
	v := variable{g, name, kindValue}
	id, _ := v.intern(g.values, partEntry, nil)
	g.values.set(id, value, v.expiry())
}

// ClearValue removes a value.
func (g *Group) ClearValue(name Variable) {
	if id, found := (variable{g, name, kindValue}).find(g.values, partEntry, nil); found {
		g.values.Delete(id)
	}
}

// AppendToList adds an element.
func (g *Group) AppendToList(name Variable, element []byte) {
	variable{g, name, kindList}.push(element)
}

// WalkList yields the elements from the oldest, until yield returns false.
func (g *Group) WalkList(name Variable, yield func(element []byte) bool) {
	variable{g, name, kindList}.walk(yield)
}

// ClearList removes all elements.
func (g *Group) ClearList(name Variable) { variable{g, name, kindList}.clear() }

// A map, and the set of timers, is a sequence of its keys and an entry for each: its slot's number and its value.

func (v variable) entries() *blobTable {
	if v.kind == kindTimers {
		return v.timers
	}
	return v.values
}

func (v variable) get(key []byte) (value []byte, found bool) {
	id, found := v.find(v.entries(), partEntry, key)
	if !found {
		return nil, false
	}
	return v.entries().blobs.Get(id)[8:], true
}

func (v variable) slotOf(entry uint32) uint64 {
	return binary.LittleEndian.Uint64(v.entries().blobs.Get(entry))
}

func (v variable) put(key, value []byte, expiry int64) {
	id, added := v.intern(v.entries(), partEntry, key)
	var slot uint64
	if added {
		slot = v.push(key)
	} else {
		slot = v.slotOf(id)
		v.renew(slot)
	}
	v.value = append(binary.LittleEndian.AppendUint64(v.value[:0], slot), value...)
	v.entries().set(id, v.value, expiry)
}

func (v variable) remove(key []byte) bool {
	id, found := v.find(v.entries(), partEntry, key)
	if found {
		v.drop(v.slotOf(id))
		v.entries().Delete(id)
	}
	return found
}

// MapValue returns the value of a map's key, or nil.
func (g *Group) MapValue(name Variable, key []byte) []byte {
	value, _ := variable{g, name, kindMap}.get(key)
	return value
}

// PutInMap adds or replaces an entry.
func (g *Group) PutInMap(name Variable, key, value []byte) {
	v := variable{g, name, kindMap}
	v.put(key, value, v.expiry())
}

// RemoveFromMap removes an entry, if there is one.
func (g *Group) RemoveFromMap(name Variable, key []byte) { variable{g, name, kindMap}.remove(key) }

// WalkMap yields the entries in the order in which they were added, until yield returns false.
func (g *Group) WalkMap(name Variable, yield func(key, value []byte) bool) {
	v, own := variable{g, name, kindMap}, []byte(nil)
	v.walk(func(key []byte) bool {
		own = append(own[:0], key...) // finding the entry may move the slot's bytes
		value, _ := v.get(own)
		return yield(own, value)
	})
}

// ClearMap removes all entries.
func (g *Group) ClearMap(name Variable) { variable{g, name, kindMap}.clear() }
