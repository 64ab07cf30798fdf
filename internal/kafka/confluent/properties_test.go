//go:build cgo

package confluent

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"kpipe/internal/app"
	"kpipe/internal/kafka/config"
	"kpipe/internal/sandbox/broker"
)

// In the programs the Go client meets a bad certificate first, so only this shows that librdkafka checks too.
func TestLibrdkafkaVerifiesTheBroker(t *testing.T) {
	served, other := t.TempDir(), t.TempDir()
	for _, dir := range []string{served, other} {
		if err := broker.WriteCertificates(dir, time.Now().Add(time.Hour), "kafka.example"); err != nil {
			t.Fatal(err)
		}
	}
	b, err := broker.Start(broker.Options{CertDir: served})
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	for name, c := range map[string]struct{ trusted, algorithm string }{"wrong name": {served, "https"}, "wrong authority": {other, ""}} {
		authority, err := os.ReadFile(filepath.Join(c.trusted, "ca.pem"))
		if err != nil {
			t.Fatal(err)
		}
		s := config.Default()
		if _, err := s.Apply(new(app.Files), []config.Property{
			{Name: "bootstrap.servers", Value: "SSL://" + b.Addrs()[0]},
			{Name: "ssl.ca.pem", Value: string(authority)},
			{Name: "ssl.endpoint.identification.algorithm", Value: c.algorithm},
		}); err != nil {
			t.Fatal(err)
		}
		m, err := properties(s, config.Producer)
		if err != nil {
			t.Fatal(err)
		}
		m["log_level"] = 0
		producer, err := ck.NewProducer(&m)
		if err != nil {
			t.Fatal(err)
		}
		select {
		case event := <-producer.Events():
			if !strings.Contains(event.String(), "certificate verify failed") {
				t.Errorf("%s: got %v", name, event)
			}
		case <-time.After(time.Minute):
			t.Errorf("%s: no refusal", name)
		}
		producer.Close()
	}
}
