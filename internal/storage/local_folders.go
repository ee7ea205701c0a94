package storage

import (
	"errors"
	"io/fs"
	"path/filepath"
)

// rememberedFolders bounds the memory of a query that writes ever new partitions.
const rememberedFolders = 1 << 14

// inFolderOf runs act once the folder of path durably exists, and again if a user deleted that folder meanwhile.
func (s *local) inFolderOf(path string, act func() error) error {
	var err error
	for _, forget := range []bool{false, true} {
		s.mutex.Lock()
		if forget || len(s.durable) > rememberedFolders {
			clear(s.durable)
		}
		s.mutex.Unlock()
		if err = s.makeFolder(filepath.Dir(path)); err == nil {
			err = act()
		}
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return err
}

// makeFolder syncs the name of a folder of the store even if it exists: whoever made it may have died before that.
func (s *local) makeFolder(folder string) error {
	parent := filepath.Dir(folder)
	s.mutex.Lock()
	known := s.durable[folder]
	s.mutex.Unlock()
	if known || parent == folder {
		return nil
	}
	err := s.disk.Mkdir(folder)
	if errors.Is(err, fs.ErrNotExist) || len(folder) > len(s.root) {
		if err := s.makeFolder(parent); err != nil {
			return err
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = s.disk.Mkdir(folder)
	}
	existed := errors.Is(err, fs.ErrExist)
	if err != nil && !existed {
		return err
	}
	if err := s.disk.SyncDir(parent); err != nil && (!existed || !errors.Is(err, fs.ErrPermission)) {
		return err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.durable[folder] = true
	return nil
}
