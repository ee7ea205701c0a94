//go:build !purego

package json

import "golang.org/x/sys/cpu"

// indexers are the twins of indexTextPortably that this processor can run, the fastest first.
var indexers = func() (all []indexer) {
	if cpu.X86.HasAVX512BW && cpu.X86.HasAVX512VBMI2 {
		all = append(all, indexTextAVX512)
	}
	if cpu.X86.HasAVX2 {
		all = append(all, indexTextAVX2)
	}
	return append(all, indexTextPortably)
}()

// bytePlaces is each byte's own place.
//
//nolint:unused // the assembly reads it
var bytePlaces = func() (places [indexStep]byte) {
	for i := range places {
		places[i] = byte(i)
	}
	return places
}()

func indexTextAVX2(index []uint16, text []byte) (ascii bool)
func indexTextAVX512(index []uint16, text []byte) (ascii bool)
