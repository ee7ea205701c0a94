//go:build !crashpoints

// Package crashpoint names the steps at which the crash harness strikes. Without the build tag crashpoints it is empty.
package crashpoint

// Reach marks a step at which the process may be killed or paused.
func Reach(string) {}

// Fail is Reach for a step that may also be made to return an error.
func Fail(string) error { return nil }
