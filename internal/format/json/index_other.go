//go:build !(amd64 || arm64) || purego

package json

var indexers = []indexer{indexTextPortably}
