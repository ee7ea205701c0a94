// Package sinks has the places that a query can write to. Each is a plain value that DataFrame.WriteTo takes.
package sinks
