package store

import (
	"os"

	"golang.org/x/sys/unix"
)

// uncache gives a synced file's pages back, so that the next file reuses them and a
// long run does not push everything else out of the page cache. It is only advice.
func uncache(file *os.File) { _ = unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED) }
