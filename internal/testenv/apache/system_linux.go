package apache

import "syscall"

// A bound socket with SO_REUSEADDR that does not listen lets another such socket listen on its port.
const sharesBoundPorts = true

func diesWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
