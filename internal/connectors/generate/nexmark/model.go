package nexmark

import (
	"strconv"

	"github.com/mbatch-engine/mbatch/internal/connectors/generate/counter"
)

// The benchmark's model. Each cycle of events is a person, then three auctions, then 46 bids.
const (
	cycle            = 50
	auctionsPerCycle = 3

	firstID       = 1000
	firstCategory = 10
	categories    = 5

	activePersons = 1000 // the newest, who sell and bid
	openAuctions  = 100  // the newest, which get the bids
	idLead        = 10   // an event may name a person or auction that is so many from being made
	hotSpan       = 100  // the hot person or auction changes after so many new ones
	coldChannels  = 10_000
)

var (
	firstNames  = []string{"Ada", "Bruno", "Chloe", "Dmitri", "Elena", "Farid", "Grace", "Hiro", "Ines", "Jonas", "Kavya"}
	lastNames   = []string{"Abbott", "Brandt", "Costa", "Dubois", "Eriksen", "Fong", "Garcia", "Haddad", "Ito"}
	states      = []string{"AZ", "CA", "ID", "OR", "WA", "WY"}
	cities      = []string{"Tucson", "Fresno", "San Diego", "Sacramento", "Pocatello", "Eugene", "Salem", "Spokane", "Tacoma", "Laramie"}
	hotChannels = []string{"Apple", "Baidu", "Facebook", "Google"}
)

type model struct {
	seed                   uint64
	perSecond, startMillis int64
}

// event is one value in the making.
type event struct {
	*model
	number int64
	dice
}

// diceFor returns the dice of one of a subject's values. Values that must agree use the same.
func (m *model) diceFor(subject int64, value uint64) dice {
	return dice(mix(m.seed + uint64(subject)<<5 + value))
}

// The values that are not a column's own. Those of columns are their places.
const (
	channelOfBid = 30
	urlOfChannel = 31
)

func (e *event) dateTime() int64 {
	return (e.startMillis + counter.Scale(e.number, 1000, e.perSecond)) * 1000
}

// expires is on average when openAuctions more have been made.
func (e *event) expires() int64 {
	meanMillis := counter.Scale(openAuctions*cycle/auctionsPerCycle, 1000, e.perSecond)
	return e.dateTime() + e.between(1, max(2*meanMillis, 1))*1000
}

func (e *event) newestPerson() int64 { return firstID + e.number/cycle }

// newestAuction is for auctions and bids.
func (e *event) newestAuction() int64 {
	return firstID + e.number/cycle*auctionsPerCycle + min(e.number%cycle, auctionsPerCycle) - 1
}

func (e *event) recent(newest, span int64) int64 {
	return e.between(max(newest-span+1, firstID), newest+idLead)
}

// person is the hot one three times in four. The hot seller and the hot bidder differ by their offset.
func (e *event) person(offset int64) int64 {
	if e.below(4) > 0 {
		return e.newestPerson()/hotSpan*hotSpan + offset
	}
	return e.recent(e.newestPerson(), activePersons)
}

func (e *event) seller() int64 { return e.person(0) }
func (e *event) bidder() int64 { return e.person(1) }

// auction is the hot one half of the time.
func (e *event) auction() int64 {
	if e.below(2) > 0 {
		return e.newestAuction() / hotSpan * hotSpan
	}
	return e.recent(e.newestAuction(), openAuctions)
}

func (e *event) category() int64 { return firstCategory + e.below(categories) }
func (e *event) reserve() int64 {
	initialBid := e.diceFor(e.number, initialBidColumn)
	return initialBid.price() + e.price()
}

// channelID is negative for the hot channels, which have half of the bids.
func (e *event) channelID() int64 {
	d := e.diceFor(e.number, channelOfBid)
	if d.below(2) > 0 {
		return -1 - d.below(int64(len(hotChannels)))
	}
	return d.below(coldChannels)
}

func (e *event) channel(to []byte) []byte {
	id := e.channelID()
	if id < 0 {
		return append(to, hotChannels[-1-id]...)
	}
	return strconv.AppendInt(append(to, "channel-"...), id, 10)
}

// url is the channel's. It has three folders and, for nine cold channels in ten, the channel's id.
func (e *event) url(to []byte) []byte {
	id := e.channelID()
	d := e.diceFor(id, urlOfChannel)
	to = append(to, "https://auction.example/"...)
	for range 3 {
		to = append(d.letters(to, 3, 5), '/')
	}
	if to = append(to, "item.htm?query=1"...); id < 0 || d.below(10) == 0 {
		return to
	}
	return strconv.AppendInt(append(to, "&channel_id="...), id, 10)
}

func (e *event) name(to []byte) []byte {
	return append(append(append(to, e.pick(firstNames)...), ' '), e.pick(lastNames)...)
}

func (e *event) emailAddress(to []byte) []byte {
	return append(e.letters(append(e.letters(to, 3, 7), '@'), 3, 5), ".example"...)
}

func (e *event) creditCard(to []byte) []byte {
	for i := range 19 {
		if i%5 == 4 {
			to = append(to, ' ')
		} else {
			to = append(to, '0'+byte(e.below(10)))
		}
	}
	return to
}
