package main

import (
	"time"

	"github.com/mbatch-engine/mbatch/groupstate"
)

const gap = 30 * time.Minute

type click struct {
	Page string
	TS   time.Time
}

type visit struct {
	User  string    `mbatch:"user"`
	First time.Time `mbatch:"first"`
	Last  time.Time `mbatch:"last"`
	Pages int       `mbatch:"pages"`
}

var sessionize = groupstate.FlatMap(visits, groupstate.Options{Time: groupstate.EventTime})

// visits emits a visit once the user has logged out, or has been away for the gap. It wants clicks in order of time.
func visits(user string, clicks []click, state *groupstate.State[visit]) (ended []visit, err error) {
	end := func() {
		ended = append(ended, state.Get())
		state.Remove()
	}
	if state.HasTimedOut() {
		end()
	}
	for _, c := range clicks {
		if state.Exists() && c.TS.Sub(state.Get().Last) > gap {
			end()
		}
		open := state.Get()
		if !state.Exists() {
			open = visit{User: user, First: c.TS}
		}
		open.Last, open.Pages = later(open.Last, c.TS), open.Pages+1
		if state.Update(open); c.Page == "logout" {
			end()
		}
	}
	if state.Exists() {
		state.SetTimeoutTimestamp(later(state.Get().Last.Add(gap), state.Watermark()))
	}
	return ended, nil
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
