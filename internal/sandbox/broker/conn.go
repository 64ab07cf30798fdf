package broker

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// maxRequest is Kafka's socket.request.max.bytes. A TLS greeting sent to a
// plain port reads as a larger request, and the connection is closed.
const maxRequest = 100 << 20

var errProtocol = errors.New("the client broke the protocol")

// conn stands between a client and kfake. It answers the login itself, keeps
// the few requests whose answers need correcting, and streams the rest through.
type conn struct {
	net.Conn
	socket net.Conn // beneath any TLS
	broker *Broker
	in     *bufio.Reader
	login  login

	request io.LimitedReader // what is left of the one that is on its way to kfake

	mu      sync.Mutex
	watched map[int32]kmsg.Request // by correlation id
}

func newConn(b *Broker, socket net.Conn) *conn {
	c := &conn{Conn: socket, socket: socket, broker: b, watched: map[int32]kmsg.Request{}}
	if b.security.tls != nil {
		c.Conn = tls.Server(socket, b.security.tls)
	}
	c.in = bufio.NewReader(c.Conn)
	c.login = login{security: b.security, done: len(b.security.mechanisms) == 0}
	return c
}

func (c *conn) Close() error {
	c.broker.mu.Lock()
	delete(c.broker.conns, c)
	c.broker.mu.Unlock()
	return c.Conn.Close()
}

func (c *conn) Read(p []byte) (int, error) {
	for c.request.N == 0 {
		if err := c.nextRequest(); err != nil {
			return 0, err
		}
	}
	return c.request.Read(p)
}

func (c *conn) nextRequest() error {
	head, err := c.in.Peek(6)
	if err != nil {
		return err
	}
	size, key := binary.BigEndian.Uint32(head), kmsg.Key(binary.BigEndian.Uint16(head[4:]))
	request := key.Request()
	isLogin := key == kmsg.SASLHandshake || key == kmsg.SASLAuthenticate
	switch {
	case size > maxRequest || request == nil:
		return errProtocol
	case !isLogin && key != kmsg.ApiVersions && !c.login.valid():
		return errProtocol
	case !isLogin && key != kmsg.ApiVersions && key != kmsg.OffsetFetch && key != kmsg.Fetch:
		c.request = io.LimitedReader{R: c.in, N: 4 + int64(size)}
		return nil
	}

	frame, err := c.readFrame()
	if err != nil {
		return err
	}
	r := kbin.Reader{Src: frame[4:]}
	r.Int16() // the key
	request.SetVersion(r.Int16())
	id := r.Int32()
	r.NullableString() // the client's id
	if request.IsFlexible() {
		kmsg.SkipTags(&r)
	}
	if err := request.ReadFrom(r.Src); err != nil {
		return err
	}
	if fetch := c.broker.unsafeFetch(request); fetch != nil {
		liftLimit(fetch, r.Src)
	}
	if isLogin {
		return c.answerLogin(id, request)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watched[id], c.request = request, io.LimitedReader{R: bytes.NewReader(frame), N: int64(len(frame))}
	return nil
}

// readFrame returns the next frame with its size prefix.
func (c *conn) readFrame() ([]byte, error) {
	head, err := c.in.Peek(4)
	if err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(head)
	if size > maxRequest {
		return nil, errProtocol
	}
	frame := make([]byte, 4+size)
	_, err = io.ReadFull(c.in, frame)
	return frame, err
}

// Write relies on kfake writing each response in one call.
func (c *conn) Write(frame []byte) (int, error) {
	id := int32(binary.BigEndian.Uint32(frame[4:]))
	c.mu.Lock()
	request := c.watched[id]
	delete(c.watched, id)
	c.mu.Unlock()
	if request == nil || request.Key() == kmsg.Fetch.Int16() && !c.broker.restamped.Load() && c.broker.unsafeFetch(request) == nil {
		return c.Conn.Write(frame)
	}
	response := request.ResponseKind()
	if err := response.ReadFrom(frame[headerSize(response):]); err != nil || !c.broker.correct(request, response) {
		return c.Conn.Write(frame)
	}
	return len(frame), c.respond(id, response)
}

func (c *conn) respond(id int32, response kmsg.Response) error {
	frame := response.AppendTo(make([]byte, headerSize(response)))
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	binary.BigEndian.PutUint32(frame[4:], uint32(id))
	_, err := c.Conn.Write(frame)
	return err
}

// headerSize counts the size, the correlation id and any empty list of tags.
func headerSize(response kmsg.Response) int {
	if response.IsFlexible() && response.Key() != kmsg.ApiVersions.Int16() {
		return 9
	}
	return 8
}
