package kafka

import (
	"context"
	"fmt"
	"time"
)

// Await makes a call that cannot be cancelled, and waits for it until ctx ends or the timeout
// passes. After that the call may still be running.
func Await(ctx context.Context, timeout time.Duration, call func() error) error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(timeout):
		return fmt.Errorf("%w within %v", ErrUnreachable, timeout)
	}
}
