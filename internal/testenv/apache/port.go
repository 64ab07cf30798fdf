package apache

import (
	"cmp"
	"fmt"
	"syscall"
)

// A port is a loopback port that stays bound, so that the system gives it to nobody
// else while its node starts or is down. Until the node listens it refuses connections.
type port struct {
	addr   string
	socket int
}

func reservePort() (*port, error) {
	syscall.ForkLock.RLock() // no child may inherit the socket
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(socket)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, fmt.Errorf("reserving a port: %w", err)
	}
	p := &port{socket: socket}
	reuseErr := syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
	bindErr := syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}})
	name, nameErr := syscall.Getsockname(socket)
	if err := cmp.Or(reuseErr, bindErr, nameErr); err != nil {
		p.release()
		return nil, fmt.Errorf("reserving a port: %w", err)
	}
	p.addr = fmt.Sprint("127.0.0.1:", name.(*syscall.SockaddrInet4).Port)
	if !sharesBoundPorts {
		p.release()
	}
	return p, nil
}

func (p *port) release() {
	if p.socket >= 0 {
		_ = syscall.Close(p.socket)
		p.socket = -1
	}
}
