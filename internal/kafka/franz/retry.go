package franz

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kpipe/internal/kafka"
)

// electionWait covers the election of a new leader. By default that takes 9 seconds or more, and
// twice that if the controller died too.
const electionWait = 30 * time.Second

// retry repeats a lookup for the connect timeout, and through an election as long as some broker answers.
func (a *Admin) retry(ctx context.Context, try func(context.Context) error) error {
	for began := time.Now(); ; {
		err := retry(ctx, a.settings.ConnectTimeout, try)
		if !errors.Is(err, kafka.ErrUnreachable) || errors.Is(err, kafka.ErrNoTopic) || time.Since(began) > electionWait {
			return err
		}
		if !a.anyAnswers(ctx) {
			return cmp.Or(cancelled(ctx), err)
		}
	}
}

// anyAnswers asks all brokers side by side, since one that hangs would use up the time.
func (a *Admin) anyAnswers(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, min(a.settings.ConnectTimeout, 2*time.Second))
	defer cancel()
	brokers := a.client.DiscoveredBrokers()
	answered := make(chan bool, len(brokers))
	for _, b := range brokers {
		go func() {
			_, err := b.Request(ctx, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}})
			answered <- err == nil
		}()
	}
	for range brokers {
		if <-answered {
			return true
		}
	}
	return false
}

// retry repeats try while it fails in a way that can pass. After patience, or at the context's
// deadline, the error is ErrUnreachable.
func retry(ctx context.Context, patience time.Duration, try func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cause := errors.New("no answer")
	for tries := 0; ; tries++ {
		err := try(limited)
		if err == nil || limited.Err() == nil && !transient(err) {
			return classify(err)
		}
		if limited.Err() == nil {
			cause = err
		}
		select {
		case <-time.After(backoff(tries)):
		case <-limited.Done():
			return cmp.Or(cancelled(limited), fmt.Errorf("%w in time: %w", kafka.ErrUnreachable, classify(cause)))
		}
	}
}

// cancelled returns why the context has ended, unless that is its deadline.
func cancelled(ctx context.Context) error {
	if cause := context.Cause(ctx); !errors.Is(cause, context.DeadlineExceeded) {
		return cause
	}
	return nil
}

func backoff(tries int) time.Duration { return min(10*time.Millisecond<<min(tries, 7), time.Second) }

func transient(err error) bool {
	if errors.Is(classify(err), kafka.ErrDenied) { // franz-go wraps some denials in an error that looks retriable
		return false
	}
	return unreachable(err) || kerr.IsRetriable(err) || errors.Is(err, kerr.ConcurrentTransactions)
}

func unreachable(err error) bool {
	_, network := errors.AsType[*net.OpError](err)
	return network || errors.Is(err, io.EOF) || kgo.IsRetryableBrokerErr(err) || brokerLeft(err)
}

// brokerLeft reports whether a request's broker was gone from the cluster by the time it was to be sent.
// franz-go neither retries that error nor exports it.
func brokerLeft(err error) bool { return err != nil && strings.Contains(err.Error(), "unknown broker") }
