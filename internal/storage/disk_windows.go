package storage

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/windows"
)

func tryLock(file *os.File) error {
	const flags = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	err := windows.LockFileEx(windows.Handle(file.Fd()), flags, 0, 1, 0, &windows.Overlapped{})
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return ErrLocked
	}
	return err
}

// SyncDir does nothing: Windows cannot sync a folder.
func (systemDisk) SyncDir(string) error { return nil }

// idOf is the time of creation, which a file keeps when it is renamed.
func idOf(info fs.FileInfo) uint64 {
	return uint64(info.Sys().(*syscall.Win32FileAttributeData).CreationTime.Nanoseconds())
}

func openFile(path string, flag int) (*os.File, error) { return os.OpenFile(path, flag, 0o666) }
