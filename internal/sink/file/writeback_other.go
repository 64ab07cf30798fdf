//go:build !linux

package filesink

import "os"

// startWriteback does nothing: only Linux can start a write without waiting for it.
func startWriteback(*os.File) {}
