// Package sources has the built-in sources that a query can read.
package sources
