package broker

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// step is one turn of a SASL exchange. It returns the reply and the next turn,
// or no next turn once the client is logged in.
type step func(message []byte) (reply []byte, next step, err error)

// login is the SASL state of one connection.
type login struct {
	*security
	next    step
	done    bool
	expires time.Time
}

func (l *login) valid() bool {
	return l.done && (l.expires.IsZero() || time.Now().Before(l.expires))
}

func (l *login) advance(message []byte) (reply []byte, err error) {
	reply, l.next, err = l.next(message)
	l.done = err == nil && l.next == nil
	return reply, err
}

// answerLogin returns an error, which closes the connection, after any refusal.
func (c *conn) answerLogin(id int32, request kmsg.Request) error {
	if handshake, ok := request.(*kmsg.SASLHandshakeRequest); ok {
		return c.answerHandshake(id, handshake)
	}
	l := &c.login
	if l.next == nil {
		return errProtocol
	}
	response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
	reply, err := l.advance(request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes)
	response.SASLAuthBytes = reply
	if err != nil {
		response.ErrorCode = kerr.SaslAuthenticationFailed.Code
		response.ErrorMessage = kmsg.StringPtr("Authentication failed: " + err.Error())
	} else if l.done && l.lifetime > 0 && request.GetVersion() > 0 {
		response.SessionLifetimeMillis = l.lifetime.Milliseconds()
		l.expires = time.Now().Add(l.lifetime)
	}
	return errors.Join(err, c.respond(id, response))
}

func (c *conn) answerHandshake(id int32, request *kmsg.SASLHandshakeRequest) error {
	l := &c.login
	response := request.ResponseKind().(*kmsg.SASLHandshakeResponse)
	response.SupportedMechanisms = l.mechanisms
	switch {
	case l.done && l.expires.IsZero():
		response.ErrorCode = kerr.IllegalSaslState.Code
		return c.respond(id, response)
	case !slices.Contains(l.mechanisms, request.Mechanism):
		response.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		return errors.Join(errProtocol, c.respond(id, response))
	}
	l.next = l.first[request.Mechanism]
	if err := c.respond(id, response); err != nil || request.Version > 0 {
		return err
	}
	// Before Kafka 1.0 the exchange goes on in bare frames, and a refusal is a closed connection.
	for l.next != nil {
		frame, err := c.readFrame()
		if err != nil {
			return err
		}
		reply, err := l.advance(frame[4:])
		if err != nil {
			return err
		}
		if reply != nil {
			if _, err := c.Conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(reply))), reply...)); err != nil {
				return err
			}
		}
	}
	return nil
}
