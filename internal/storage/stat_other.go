//go:build !linux

package storage

import "os"

func statIn(folder *os.File, name string) (Entry, error) { return portableStatIn(folder, name) }

func hasWriter(*os.File) bool { return false }
