package maxcompute

import (
	"crypto/tls"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Error is a refusal by the service.
type Error struct {
	Status    int
	Code      string
	Message   string
	RequestID string

	hold time.Duration // the pause that the service asked for
}

func (e *Error) Error() string {
	text := fmt.Sprintf("HTTP %d", e.Status)
	if e.Code != "" {
		text = e.Code
	}
	if e.Message != "" {
		text += ": " + e.Message
	}
	if e.RequestID != "" {
		text += " (request " + e.RequestID + ")"
	}
	switch e.Code {
	case "Unauthorized", "SignatureNotMatch":
		text += "; check the access key, its secret, the security token and the region"
	case "AuthenticationRequestExpired", "RequestTimeTooSkewed":
		text += "; check this machine's clock"
	}
	return text
}

// NetworkError is a request that got no complete answer. The service may have acted on it.
type NetworkError struct {
	Host string
	Err  error
}

func (e *NetworkError) Error() string { return fmt.Sprintf("no answer from %s: %v", e.Host, e.Err) }
func (e *NetworkError) Unwrap() error { return e.Err }

// parseError reads the tunnel's JSON, the API's XML, or a proxy's anything.
func parseError(rep reply) *Error {
	var body struct {
		Code, Message    string
		HoldClientMillis json.Number
	}
	if json.Unmarshal(rep.body, &body) != nil && xml.Unmarshal(rep.body, &body) != nil {
		body.Message = http.StatusText(rep.status)
	}
	e := &Error{
		Status:    rep.status,
		Code:      body.Code,
		Message:   strings.Join(strings.Fields(body.Message), " "),
		RequestID: rep.header.Get("X-Odps-Request-Id"),
	}
	if ms, err := body.HoldClientMillis.Int64(); err == nil {
		e.hold = time.Duration(ms) * time.Millisecond
	} else if s, err := strconv.Atoi(rep.header.Get("Retry-After")); err == nil {
		e.hold = time.Duration(s) * time.Second
	}
	return e
}

// errorKind is what to do about an error.
type errorKind int

const (
	permanent errorKind = iota
	transient           // send it again, a few times
	throttled           // send it again, patiently
	stale               // the upload cannot go on
)

// errNotYet marks a state that the service should leave by itself.
var errNotYet = errors.New("not yet")

// kindOf decides by code first, because the HTTP statuses of most codes are not documented.
func kindOf(err error) errorKind {
	if errors.Is(err, errNotYet) {
		return throttled
	}
	if _, ok := errors.AsType[*NetworkError](err); ok {
		if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
			return permanent
		}
		return transient
	}
	e, ok := errors.AsType[*Error](err)
	if !ok {
		return permanent
	}
	switch e.Code {
	case "FlowExceeded", "SlotExceeded", "QPSExceeded", "RequestQuotaExceeded", "NoSuchSchema":
		return throttled
	case "InternalServerError", "ServiceUnavailable", "RequestTimeOut", "DataUnderReplication",
		"CorruptedDataStream", "MalformedDataStream", "IncompleteBody":
		return transient
	case "StatusConflict", "NoSuchUpload", "NoSuchData", "SchemaModified", "TableModified", "DataVersionConflict":
		return stale
	case "Unauthorized", "SignatureNotMatch", "AuthenticationRequestExpired", "RequestTimeTooSkewed",
		"AccessDenied", "NoPermission", "NoSuchProject", "NoSuchTable", "NoSuchPartition",
		"MissingPartitionSpec", "InvalidPartitionSpec", "InvalidResourceSpec", "InvalidBlockID",
		"InvalidArgument", "InvalidColumnSpec", "InConsistentBlockList", "OverwriteModeNotAllowed",
		"MaxMessageLengthExceeded", "MethodNotAllowed":
		return permanent
	}
	switch {
	case e.Status == http.StatusTooManyRequests, e.Status == http.StatusConflict:
		return throttled
	case e.Status >= 500:
		return transient
	}
	return permanent
}

// ErrStale is wrapped by errors that say that an upload has expired, vanished
// or been outdated by a change of its table. If no commit was ever sent for it,
// its blocks can go to a new upload.
var ErrStale = errors.New("the upload cannot go on")

// Is makes the codes that end an upload match ErrStale.
func (e *Error) Is(target error) bool { return target == ErrStale && kindOf(e) == stale }
