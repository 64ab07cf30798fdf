package pipeline

import "syscall"

// dieWithParent keeps a stage from outliving a kjob that was killed, and from holding its checkpoint.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }
