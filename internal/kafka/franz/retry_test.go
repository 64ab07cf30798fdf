package franz

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"kpipe/internal/kafka/config"
)

func TestARequestForABrokerThatLeftIsRetried(t *testing.T) {
	client, err := kgo.NewClient()
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	tries := 0
	err = retry(t.Context(), time.Minute, func(ctx context.Context) error {
		tries++
		if tries > 1 {
			return nil
		}
		_, err := client.Broker(-1).Request(ctx, VersionsRequest()) // no cluster has this id, so nothing is dialled
		return err
	})
	if err != nil || tries != 2 {
		t.Errorf("%v after %d tries, want success after 2", err, tries)
	}
}

func TestALookupCancelledBetweenRoundsDoesNotBlameTheBrokers(t *testing.T) {
	client, err := kgo.NewClient() // it knows no broker, so nothing is dialled
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	admin, signalled := Admin{client, &config.Settings{ConnectTimeout: time.Millisecond}}, errors.New("signalled")
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	err = admin.retry(ctx, func(round context.Context) error {
		<-round.Done()
		cancel(signalled)
		return round.Err()
	})
	if !errors.Is(err, signalled) {
		t.Errorf("got %v, want %v", err, signalled)
	}
}
