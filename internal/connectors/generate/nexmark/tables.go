package nexmark

import (
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

// table is the events whose place in their cycle is one of the share from first on.
type table struct {
	first, share int64
	columns      []column
}

// column has one of two ways to make its value.
type column struct {
	types.Field
	number func(*event) int64
	text   func(*event, []byte) []byte
}

const initialBidColumn = 3

// The padding brings a person to 200 bytes on average, an auction to 500, and a bid to 100 without its channel and URL.
var tables = map[string]table{
	"person": {0, 1, []column{
		number("id", (*event).newestPerson),
		text("name", (*event).name),
		text("emailAddress", (*event).emailAddress),
		text("creditCard", (*event).creditCard),
		oneOf("city", cities),
		oneOf("state", states),
		timestamp("dateTime", (*event).dateTime),
		padding(127),
	}},
	"auction": {1, auctionsPerCycle, []column{
		number("id", (*event).newestAuction),
		letters("itemName", 3, 20),
		letters("description", 3, 100),
		initialBidColumn: number("initialBid", (*event).price),
		number("reserve", (*event).reserve),
		timestamp("dateTime", (*event).dateTime),
		timestamp("expires", (*event).expires),
		number("seller", (*event).seller),
		number("category", (*event).category),
		padding(381),
	}},
	"bid": {1 + auctionsPerCycle, cycle - 1 - auctionsPerCycle, []column{
		number("auction", (*event).auction),
		number("bidder", (*event).bidder),
		number("price", (*event).price),
		text("channel", (*event).channel),
		text("url", (*event).url),
		timestamp("dateTime", (*event).dateTime),
		padding(68),
	}},
}

func number(name string, value func(*event) int64) column {
	return column{Field: types.Field{Name: name, Type: types.BigInt}, number: value}
}

func timestamp(name string, value func(*event) int64) column {
	return column{Field: types.Field{Name: name, Type: types.Timestamp}, number: value}
}

func text(name string, value func(*event, []byte) []byte) column {
	return column{Field: types.Field{Name: name, Type: types.String}, text: value}
}

func oneOf(name string, choices []string) column {
	return text(name, func(e *event, to []byte) []byte { return append(to, e.pick(choices)...) })
}

func letters(name string, least, most int64) column {
	return text(name, func(e *event, to []byte) []byte { return e.letters(to, least, most) })
}

func padding(mean int64) column { return letters("extra", mean-mean/5, mean+mean/5) }

// rowsBefore counts the table's events below a number.
func (t table) rowsBefore(number int64) int64 {
	return number/cycle*t.share + min(max(number%cycle-t.first, 0), t.share)
}

// fill makes the given columns of the table's events from up to to.
func (t table) fill(m *model, b *vec.Batch, columns []int, from, to int64) {
	firstRow := t.rowsBefore(from)
	b.Len = int(t.rowsBefore(to) - firstRow)
	e := &event{model: m}
	for i, v := range b.Columns {
		c := t.columns[columns[i]]
		cycleStart, place := firstRow/t.share*cycle, firstRow%t.share
		for range b.Len {
			e.number = cycleStart + t.first + place
			if e.dice = m.diceFor(e.number, uint64(columns[i])); c.text == nil {
				vec.Append(v, c.number(e))
			} else {
				v.Data = c.text(e, v.Data)
				v.EndBytes()
			}
			if place++; place == t.share {
				cycleStart, place = cycleStart+cycle, 0
			}
		}
	}
}
