package franz

import (
	"context"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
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
