package kafka

import (
	"errors"
	"fmt"
)

// The kinds of error that callers tell apart. Both clients wrap their own errors in these.
var (
	ErrUnreachable = errors.New("the brokers did not answer")
	ErrNoTopic     = errors.New("the topic does not exist")
	ErrDenied      = errors.New("access is denied; check the ACLs of this login")
	ErrOutOfRange  = errors.New("the offset is outside the log")
	ErrGroupActive = errors.New("the group is active: other consumers are members of it")
	ErrRebalanced  = errors.New("the group has rebalanced")
	ErrFenced      = errors.New("the transaction was aborted: it outlived its timeout, or another run took its transactional id")
	ErrTooLarge    = errors.New("the record, or its batch, is larger than the topic's max.message.bytes")
	ErrInvalid     = errors.New("the broker refused the record; a compacted topic, for one, needs a key on each")
	ErrTimestamp   = errors.New("the topic does not allow the record's timestamp; --timestamp now would replace it")
	ErrTimedOut    = errors.New("no broker acknowledged it within delivery.timeout.ms")
)

// Classify wraps err in the kind that a Kafka protocol error code belongs to, if any.
func Classify(code int, err error) error {
	var kind error
	switch code {
	case 1:
		kind = ErrOutOfRange
	case 3, 100:
		kind = ErrNoTopic
	case 10, 18:
		kind = ErrTooLarge
	case 22, 25, 27:
		kind = ErrRebalanced
	case 29, 30, 31, 53:
		kind = ErrDenied
	case 32:
		kind = ErrTimestamp
	case 47, 90:
		kind = ErrFenced
	case 87:
		kind = ErrInvalid
	default:
		return err
	}
	return fmt.Errorf("%w (%w)", kind, err)
}

// A DeliveryError is the first message that was not written.
type DeliveryError struct {
	Partition Partition
	Line      int64
	Err       error
}

func (e *DeliveryError) Error() string {
	return fmt.Sprintf("line %d was not written to %s: %v", e.Line, e.Partition, e.Err)
}

func (e *DeliveryError) Unwrap() error { return e.Err }
