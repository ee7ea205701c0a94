//go:build !purego

package json

var indexers = []indexer{indexTextNEON, indexTextPortably}

func indexTextNEON(index []uint16, text []byte) (ascii bool)
