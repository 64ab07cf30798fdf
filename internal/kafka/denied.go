package kafka

import (
	"errors"
	"fmt"
)

// A Right is what one ACL grants, in Kafka's own words: {"Write", "topic orders"}.
type Right struct{ Operation, Resource string }

// TopicRight is an operation on a topic.
func TopicRight(operation, topic string) Right { return Right{operation, "topic " + topic} }

// GroupRight is an operation on a consumer group.
func GroupRight(operation, group string) Right { return Right{operation, "group " + group} }

// TransactionRight is what a transactional producer needs.
func TransactionRight(id string) Right { return Right{"Write", "transactional id " + id} }

// ReadGroupTopics is what a group needs beside Read on itself. Its denials do not say which topic.
var ReadGroupTopics = Right{"Read", "every topic that the group reads"}

func (r Right) String() string { return r.Operation + " on " + r.Resource }

// Explain names the right in a denial that does not name one yet. It returns any other error as it is.
func (r Right) Explain(err error) error {
	if _, named := errors.AsType[*deniedError](err); named || !errors.Is(err, ErrDenied) {
		return err
	}
	return &deniedError{r, err}
}

type deniedError struct {
	right Right
	cause error
}

func (e *deniedError) Error() string {
	text := fmt.Sprintf("%v: it needs %s", e.cause, e.right)
	if e.right.Operation == "Describe" { // never enough by itself
		text += ", which comes with Read or Write"
	}
	return text
}

func (e *deniedError) Unwrap() error { return e.cause }
