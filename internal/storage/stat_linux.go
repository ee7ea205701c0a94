package storage

import (
	"errors"
	"math/bits"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// statIn describes a file of an open folder, following links, or with no name the open file itself.
// The time of its birth tells it from an earlier file with the same inode.
func statIn(folder *os.File, name string) (Entry, error) {
	var s unix.Statx_t
	const wanted = unix.STATX_TYPE | unix.STATX_SIZE | unix.STATX_MTIME | unix.STATX_INO | unix.STATX_BTIME
	var err error = unix.EINTR
	for errors.Is(err, unix.EINTR) {
		err = unix.Statx(int(folder.Fd()), name, unix.AT_EMPTY_PATH, wanted, &s)
	}
	if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) { // an old kernel, or a container's filter
		return portableStatIn(folder, name)
	}
	e := Entry{
		IsFolder: s.Mode&unix.S_IFMT == unix.S_IFDIR, Size: int64(s.Size),
		Modified: time.Unix(s.Mtime.Sec, int64(s.Mtime.Nsec)), ID: s.Ino,
	}
	if e.IDIsUnique = s.Mask&unix.STATX_BTIME != 0 && s.Btime.Sec != 0; e.IDIsUnique {
		e.ID ^= bits.Reverse64(uint64(s.Btime.Sec)*1e9 + uint64(s.Btime.Nsec))
	}
	return e, err
}

// hasWriter takes a read lease for a moment, which the kernel refuses while the file is open for writing.
func hasWriter(file *os.File) bool {
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, _ = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_UNLCK) // closing the file ends it too
	}
	var system unix.Statfs_t
	if !errors.Is(err, unix.EAGAIN) || unix.Fstatfs(int(file.Fd()), &system) != nil {
		return false
	}
	const zfs = 0x2fc12fc1
	switch uint32(system.Type) { // network file systems refuse leases for reasons of their own
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC,
		unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfs:
		return true
	}
	return false
}
