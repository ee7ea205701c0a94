package aggregate

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/agg"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/state"
)

// A call that depends on the order of its rows numbers them as they arrive. Its set of arguments then has items of
// three kinds. Like any item there, each is an ordering, the arguments, and the ordering's length.
const (
	// inOrder is followed by the deciding argument, if any, and the number, inverted if the last row decides.
	inOrder = 0x80 + iota
	// byIdentity is followed by a hash of the row's key, or else of the arguments, and the number. A delete finds its row here.
	byIdentity
	// counter has NULL arguments, and the last number as its count.
	counter
)

const identitySize = 1 + 8

// arrivals keeps the arguments of such a call.
type arrivals struct {
	*changingCall
	counterItem   []byte
	payload, item []byte
	row           *vec.Batch
}

func newArrivals(c *changingCall) *arrivals {
	a := &arrivals{changingCall: c, counterItem: []byte{counter}, row: &vec.Batch{}}
	for _, arg := range c.Args {
		a.counterItem = vec.Of(arg.Type, nil).Encode(a.counterItem, 0)
		a.row.Columns = append(a.row.Columns, vec.New(arg.Type))
	}
	a.counterItem = binary.BigEndian.AppendUint32(a.counterItem, 1)
	return a
}

// change adds or removes a row. identity is the hash of its key, or nil.
func (a *arrivals) change(owner state.Owner, args []*vec.Vector, row int, identity *uint64, deletes bool) {
	a.numberUnnumbered(owner)
	if a.IgnoreNulls && args[0].IsNull(row) {
		return
	}
	stored := vec.Batch{Columns: args}
	a.payload = stored.Encode(a.payload[:0], row)
	if identity == nil {
		identity = new(xxh3.Hash(a.payload))
	}
	if !deletes {
		a.add(owner, a.payload, *identity, uint64(a.arguments.Add(owner, a.counterItem, 1)), 1)
		return
	}
	// Rows that were stored without numbers have no key, and hold no negative zero.
	normal := operator.EncodeKeys(nil, args, row)
	for _, prefix := range [][]byte{identityPrefix(*identity), identityPrefix(xxh3.Hash(normal)), {byIdentity}} {
		if a.remove(owner, prefix, normal) {
			return
		}
	}
}

func identityPrefix(identity uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{byIdentity}, identity)
}

// remove takes out the first row under a prefix that has the payload at hand, or its normal form.
func (a *arrivals) remove(owner state.Owner, prefix, normal []byte) bool {
	var found []byte
	a.arguments.ScanFrom(owner, prefix, func(item []byte, _ int64) bool {
		if !bytes.HasPrefix(item, prefix) {
			return false
		}
		if payload := operator.PayloadOf(item); bytes.Equal(payload, a.payload) || bytes.Equal(payload, normal) {
			found = slices.Clone(item)
		}
		return found == nil
	})
	if found != nil {
		a.add(owner, operator.PayloadOf(found), binary.BigEndian.Uint64(found[1:]), binary.BigEndian.Uint64(found[identitySize:]), -1)
	}
	return found != nil
}

func (a *arrivals) add(owner state.Owner, payload []byte, identity, number uint64, sign int64) {
	finish := func(number uint64) {
		a.item = binary.BigEndian.AppendUint64(a.item, number)
		a.item = binary.BigEndian.AppendUint32(append(a.item, payload...), uint32(len(a.item)))
		a.arguments.Add(owner, a.item, sign)
	}
	a.item = binary.BigEndian.AppendUint64(append(a.item[:0], byIdentity), identity)
	finish(number)
	a.item = append(a.item[:0], inOrder)
	if decider, descending := a.Decider(); decider >= 0 {
		a.row.Reset()
		a.row.AppendEncoded(payload)
		a.item = a.row.Columns[decider].EncodeOrder(a.item, 0, descending, false)
	}
	if a.Order() == agg.LastRow {
		number = ^number
	}
	finish(number)
}

// numberUnnumbered takes over the arguments that format 1 stored, which sort first and have no order of arrival.
func (a *arrivals) numberUnnumbered(owner state.Owner) {
	var items [][]byte
	a.arguments.Scan(owner, func(item []byte, count int64) bool {
		if item[0] < inOrder {
			items = append(items, slices.Repeat([][]byte{slices.Clone(item)}, int(max(count, 0)))...)
		}
		return item[0] < inOrder
	})
	for _, item := range items {
		a.arguments.Add(owner, item, -1)
		if payload := operator.PayloadOf(item); !a.IgnoreNulls || payload[0] != vec.EncodedNull {
			a.add(owner, payload, xxh3.Hash(payload), uint64(a.arguments.Add(owner, a.counterItem, 1)), 1)
		}
	}
}

// replay puts the rows that decide a group's result in a.replayed.
func (a *arrivals) replay(owner state.Owner) {
	a.numberUnnumbered(owner)
	a.arguments.Scan(owner, func(item []byte, _ int64) bool {
		if item[0] == inOrder {
			a.replayed.AppendEncoded(operator.PayloadOf(item))
		}
		return item[0] == inOrder && a.Order() == agg.EveryRow
	})
}

// forget follows the last row of a group.
func (a *arrivals) forget(owner state.Owner) {
	a.arguments.Add(owner, a.counterItem, -a.arguments.Add(owner, a.counterItem, 1))
}
