//go:build !linux

package delivery

import "os"

// startWriteback does nothing: only Linux can start a write without waiting for it.
func startWriteback(*os.File) {}
