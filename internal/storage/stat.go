package storage

import (
	"io/fs"
	"os"

	"github.com/zeebo/xxh3"
)

// Stat describes an open file as List would now, but for its name. On S3 it has no time.
func Stat(file File) Entry {
	switch f := file.(type) {
	case *localFile:
		if system, ok := f.handle.(systemFile); ok {
			if entry, err := statIn(system.File, ""); err == nil {
				return entry
			}
		}
	case *s3File:
		return Entry{Size: f.size, ID: idOfETag(f.etag)}
	}
	return Entry{Size: file.Size()}
}

// IsOpenForWriting reports whether some process is known to have the file open for writing.
// Only Linux tells, for a file on a local disk that belongs to this user.
func IsOpenForWriting(file File) bool {
	if local, ok := file.(*localFile); ok {
		if system, ok := local.handle.(systemFile); ok {
			return hasWriter(system.File)
		}
	}
	return false
}

func idOfETag(etag string) uint64 { return xxh3.HashString(etag) }

func entryOf(info fs.FileInfo, err error) (Entry, error) {
	if err != nil {
		return Entry{}, err
	}
	return Entry{IsFolder: info.IsDir(), Size: info.Size(), Modified: info.ModTime(), ID: idOf(info)}, nil
}

func portableStatIn(folder *os.File, name string) (Entry, error) {
	if name == "" {
		return entryOf(folder.Stat())
	}
	return entryOf(os.Stat(folder.Name() + "/" + name))
}
