package project

import (
	"io/fs"
	"os"
)

// Batch wraps a Store for many look-ups in a row, by one goroutine. Each new folder is compared with every known one, and
// in a batch the file system is asked about a known one only once.
func Batch(s Store) Store {
	return batch{s, disk{stats: map[string]fs.FileInfo{}, present: map[int64]bool{}}}
}

type batch struct {
	Store
	disk
}

// disk answers for the paths of known checkouts. The zero value remembers nothing.
type disk struct {
	stats   map[string]fs.FileInfo
	present map[int64]bool
}

func diskOf(s Store) disk {
	b, _ := s.(batch)
	return b.disk
}

// stat gives nil for a path that is gone.
func (d disk) stat(path string) fs.FileInfo {
	return remember(d.stats, path, func() fs.FileInfo {
		info, _ := os.Stat(path)
		return info
	})
}

func (d disk) has(c Checkout) bool {
	return remember(d.present, c.ID, func() bool {
		_, present := c.Folder()
		return present
	})
}

func remember[K comparable, V any](known map[K]V, key K, find func() V) V {
	value, found := known[key]
	if !found {
		if value = find(); known != nil {
			known[key] = value
		}
	}
	return value
}
