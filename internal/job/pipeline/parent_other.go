//go:build !linux

package pipeline

import "syscall"

// dieWithParent does nothing: it takes Linux.
func dieWithParent(*syscall.SysProcAttr) {}
