package storage

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"strings"
)

// mergedFolder has a record for each file that a compaction made, from which a stream learns what it has read of it.
const mergedFolder = Home + "/.compact/merged/"

var mergedFormat = Format{Name: "merged", Version: 1}

// Part is a range of a file that went into a merged one in the same folder. It counts rows in Parquet, and bytes in text.
type Part struct {
	Name   string `json:"name"` // without its folder
	From   int64  `json:"from,omitempty"`
	Length int64  `json:"length"`
}

var (
	ownName = regexp.MustCompile(`^part-\d{10,}-[[:alnum:]]+-\d{5,}\.`)
	// A compaction's files have the epoch 0, and rand.Text for an attempt.
	mergedName = regexp.MustCompile(`^part-0{10}-[A-Z2-7]{26}-\d{5,}\.`)
)

// IsOwn reports whether mbatch wrote the data file of the given name.
func IsOwn(name string) bool { return ownName.MatchString(path.Base(name)) }

// IsMerged reports whether a compaction made the file of the given name.
func IsMerged(name string) bool { return mergedName.MatchString(path.Base(name)) }

// SaveParts records what a merged file holds, in order. It comes before the file is committed.
func SaveParts(ctx context.Context, table Store, name string, parts []Part) error {
	_, err := mergedFormat.Swap(ctx, table, recordOf(name), Absent, parts)
	return err
}

// ReadParts returns what SaveParts recorded, or nil.
func ReadParts(ctx context.Context, table Store, name string) (parts []Part, err error) {
	if _, err = mergedFormat.Get(ctx, table, recordOf(name), &parts); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return parts, err
}

// recordOf drops the file's suffix, so that no glob for the table's files selects the record.
func recordOf(name string) string {
	stem, _, _ := strings.Cut(path.Base(name), ".")
	return mergedFolder + stem
}
