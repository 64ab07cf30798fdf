package app

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// maxLinks is Linux's limit for a chain of symbolic links.
const maxLinks = 40

// RealPath returns a file's absolute path without symbolic links. The file need not exist, and may
// be the target of a dangling link. A path that leads nowhere is left for the caller's open to refuse.
func RealPath(path string) string {
	for range maxLinks {
		if !filepath.IsAbs(path) {
			here, err := os.Getwd()
			if err != nil {
				return path
			}
			path = here + "/" + path // filepath.Join would cancel "link/.." without following the link
		}
		cut := strings.LastIndexByte(path, '/') + 1
		folder, err := filepath.EvalSymlinks(path[:cut])
		if err != nil {
			return path
		}
		path = filepath.Join(folder, path[cut:])
		target, err := os.Readlink(path)
		if err != nil {
			return path
		}
		path = target
		if !filepath.IsAbs(target) {
			path = folder + "/" + target
		}
	}
	return path
}

// SameFile reports whether two paths lead to one file, or will once it is created.
func SameFile(a, b string) bool { return identify(a).is(identify(b)) }

// SyncFolder makes a file's name durable.
func SyncFolder(path string) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// A fileID tells a file from others under any spelling of its path.
type fileID struct {
	info os.FileInfo // nil if it does not exist yet
	path string      // real; empty for a standard stream
}

func identify(path string) fileID {
	info, _ := os.Stat(path) // whoever opens it reports the error
	return fileID{info, RealPath(path)}
}

func identifyOpen(f *os.File) fileID {
	info, _ := f.Stat() // a closed stream is the same as no file
	return fileID{info: info}
}

func (a fileID) is(b fileID) bool {
	return a.path != "" && a.path == b.path || a.info != nil && b.info != nil && os.SameFile(a.info, b.info)
}

func (a fileID) isPipe() bool { return a.info != nil && a.info.Mode()&os.ModeNamedPipe != 0 }

// holdsData reports whether the file is regular, or will be.
func (a fileID) holdsData() bool { return a.info == nil || a.info.Mode().IsRegular() }
