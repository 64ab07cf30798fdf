//go:build !linux

package apache

import "syscall"

const sharesBoundPorts = false

func diesWithParent() *syscall.SysProcAttr { return nil }
