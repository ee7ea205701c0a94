package javaregexp

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dlclark/regexp2"
)

func allBounds(re *Regexp, text string) (bounds []int) {
	var m Matcher
	for m.Reset(re, text); m.Find(); {
		bounds = append(bounds, m.bounds...)
	}
	return bounds
}

func randomText(r *rand.Rand, pieces []string, most int) string {
	var text strings.Builder
	for range r.IntN(most) {
		text.WriteString(pieces[r.IntN(len(pieces))])
	}
	return text.String()
}

func TestQuickEnginesAgreeWithBacktracking(t *testing.T) {
	r, compared := rand.New(rand.NewPCG(1, 2)), 0
	pieces := strings.Fields(`a a b é . [ab] [^a] \s \w * + ? *? +? ?? {2} {1,2} (?:ab)? | ( ) (a) (a|b) ^ $ \b \B \Z \R (?m) (?i) (?s)`)
	for range 8000 {
		pattern := randomText(r, pieces, 7)
		re, err := Compile(pattern)
		if err != nil {
			continue
		}
		spelled, _ := translate(pattern, true)
		slow := &Regexp{groups: re.groups, backtracking: regexp2.MustCompile(spelled, regexp2.None)}
		for range 10 {
			text := randomText(r, []string{"a", "a", "A", "b", "é", " ", "\n", "\r"}, 8)
			compared++
			if got, want := allBounds(re, text), allBounds(slow, text); !slices.Equal(got, want) {
				t.Fatalf("%q in %q matches at %v, want %v", pattern, text, got, want)
			}
		}
	}
	if compared < 10000 {
		t.Errorf("only %d texts were compared", compared)
	}
}

func TestAChainThatBacktracksTooMuchIsLeftToTheLinearEngine(t *testing.T) {
	re, err := Compile(`(a*)a*a*a*a*[bc]d`)
	if err != nil || re.chain == nil {
		t.Fatal(re, err)
	}
	text := strings.Repeat("a", 3000) + "bxdcd"
	if got, want := allBounds(re, text), []int{3003, 3005, 3003, 3003}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestEndlessBacktrackingIsGivenUp(t *testing.T) {
	re, err := Compile(`^(a|aa)+\1b(?=c)`)
	if err != nil {
		t.Fatal(err)
	}
	re.backtracking.MatchTimeout = 10 * time.Millisecond
	var m Matcher
	if m.Reset(re, strings.Repeat("a", 200)); m.Find() || !errors.Is(m.Err(), ErrTimeLimit) {
		t.Errorf("got %v", m.Err())
	}
}

func FuzzCompile(f *testing.F) {
	f.Add(`(?ix)(?<n>[a-c&&[^b]]+)\k<n> \Q.\E\p{L}\u00e9\x{41}\012$ # no`, "aa.")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		re, err := Compile(pattern)
		if err != nil || len(text) > 16 {
			return
		}
		for bounds := range slices.Chunk(allBounds(re, text), 2) {
			if bounds[0] > bounds[1] || bounds[1] > len(text) {
				t.Errorf("%q in %q matches at %v", pattern, text, bounds)
			}
		}
	})
}

func TestChainsAgreeWithTheLinearEngine(t *testing.T) {
	r, compared := rand.New(rand.NewPCG(3, 4)), 0
	pieces := strings.Fields(`a b ab é € \x{FFFD} . [^a] [^é] \W * + ? *? +? ?? {2} {0,2} {1,3}? {2,}? | ( ) (.) (.*?) (a|) (b)? ^ $ \b \B (?i) (?s)`)
	for range 3000 {
		pattern := randomText(r, pieces, 8)
		re, err := Compile(pattern)
		if err != nil || re.chain == nil {
			continue
		}
		linear := *re
		linear.chain, compared = nil, compared+1
		for range 8 {
			text := randomText(r, []string{"a", "a", "b", "A", "é", "€", "\n", "\uFFFD", "\xff", "\xc3", "\xa9", "\xe2\x82"}, 9)
			if got, want := allBounds(re, text), allBounds(&linear, text); !slices.Equal(got, want) {
				t.Fatalf("%q in %q: got %v, want %v", pattern, text, got, want)
			}
		}
	}
	if compared < 500 {
		t.Errorf("only %d chains were compared", compared)
	}
}
