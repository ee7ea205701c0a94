// Package bench holds the benchmarks of whole queries. docs/performance.md has their figures and how to run them.
package bench
