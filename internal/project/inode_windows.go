package project

import "io/fs"

// A creation time is enough on Windows, where it counts in steps of 100 ns.
func inode(fs.FileInfo) uint64 { return 0 }
