package connect

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// findings is how far a visit got.
type findings struct {
	connected, askedForCertificate, secured, isKafka, isController bool

	handshake *kmsg.SASLHandshakeResponse
	err       error
}

// visit connects, through TLS if that is given, asks for the versions, and offers a mechanism if one is given.
func visit(ctx context.Context, address string, security *tls.Config, mechanism string) (v findings) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return findings{err: err}
	}
	defer func() { _ = socket.Close() }()
	defer context.AfterFunc(ctx, func() { _ = socket.SetDeadline(time.Now()) })()
	v.connected = true
	conn := socket
	if security != nil {
		identity := security.GetClientCertificate
		security.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
			v.askedForCertificate = true
			return identity(request)
		}
		secured := tls.Client(socket, security)
		if v.err = secured.Handshake(); v.err != nil {
			return v
		}
		conn, v.secured = secured, true
	}
	versions, err := exchange(conn, &kmsg.ApiVersionsRequest{})
	if err != nil {
		v.err = err
		return v
	}
	offered := kversion.FromApiVersionsResponse(versions.(*kmsg.ApiVersionsResponse))
	v.isKafka, v.isController = true, offered.HasKey(kmsg.Vote.Int16()) && !offered.HasKey(kmsg.Produce.Int16())
	if mechanism == "" {
		return v
	}
	if response, err := exchange(conn, &kmsg.SASLHandshakeRequest{Mechanism: mechanism}); err == nil {
		v.handshake = response.(*kmsg.SASLHandshakeResponse)
	}
	return v
}

// speaksTLS needs no trust in the certificate: that one was shown is the answer.
func speaksTLS(ctx context.Context, address, host string) bool {
	v := visit(ctx, address, &tls.Config{ServerName: host, RootCAs: x509.NewCertPool()}, "")
	_, shown := errors.AsType[*tls.CertificateVerificationError](v.err)
	return shown
}

// exchange makes one request of version 0, which every broker takes for those used here.
func exchange(conn net.Conn, request kmsg.Request) (kmsg.Response, error) {
	const correlationID, largest = 1, 1 << 16
	if _, err := conn.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID("kpipe")).AppendRequest(nil, request, correlationID)); err != nil {
		return nil, err
	}
	var size uint32
	if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size < 4 || size > largest {
		return nil, errors.New("the reply is in another protocol")
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(conn, body); err != nil {
		return nil, err
	}
	response := request.ResponseKind()
	return response, response.ReadFrom(body[4:])
}
