package broker

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	saslplain "github.com/twmb/franz-go/pkg/sasl/plain"
	saslscram "github.com/twmb/franz-go/pkg/sasl/scram"
)

func start(t *testing.T, o Options, opts ...kgo.Opt) (*Broker, *kgo.Client) {
	t.Helper()
	b, err := Start(o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(b.Addrs()...))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return b, client
}

func TestTopicSettingsRefuseRecords(t *testing.T) {
	for name, c := range map[string]struct {
		topic  string
		record kgo.Record
		want   error
	}{
		"null key":  {"t:1:cleanup.policy=compact", kgo.Record{}, kerr.InvalidRecord},
		"empty key": {"t:1:cleanup.policy=compact", kgo.Record{Key: []byte{}}, nil},
		"future":    {"t:1:message.timestamp.after.max.ms=60000", kgo.Record{Timestamp: time.Now().Add(time.Hour)}, kerr.InvalidTimestamp},
		"past":      {"t:1:message.timestamp.before.max.ms=60000", kgo.Record{Timestamp: time.UnixMilli(5)}, kerr.InvalidTimestamp},
		"present":   {"t:1:message.timestamp.after.max.ms=60000", kgo.Record{}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			topic, err := ParseTopic(c.topic)
			if err != nil {
				t.Fatal(err)
			}
			_, client := start(t, Options{Topics: []Topic{topic}}, kgo.MetadataMinAge(10*time.Millisecond))
			configs := map[string]*string{}
			for name, value := range topic.Configs {
				configs[name] = &value
			}
			if _, err := kadm.NewClient(client).CreateTopic(t.Context(), 1, 1, configs, "by-client"); err != nil {
				t.Fatal(err)
			}
			for _, name := range []string{"t", "by-client"} {
				record := c.record
				record.Topic = name
				if err := client.ProduceSync(t.Context(), &record).FirstErr(); !errors.Is(err, c.want) {
					t.Errorf("topic %s: got %v, want %v", name, err, c.want)
				}
			}
		})
	}
}

func TestAppendTimeSurvivesARestart(t *testing.T) {
	topic := Topic{Name: "t", Configs: map[string]string{"message.timestamp.type": "LogAppendTime"}}
	b, client := start(t, Options{Topics: []Topic{topic}}, kgo.MetadataMinAge(10*time.Millisecond))
	if err := client.ProduceSync(t.Context(), &kgo.Record{Topic: "t", Timestamp: time.UnixMilli(5)}).FirstErr(); err != nil {
		t.Fatal(err)
	}
	b.Stop()
	if client.Ping(t.Context()) == nil {
		t.Error("a stopped broker answered")
	}
	b.Resume()
	client.AddConsumeTopics("t")
	fetches := client.PollFetches(t.Context())
	if records := fetches.Records(); len(records) != 1 || time.Since(records[0].Timestamp) > time.Hour {
		t.Errorf("got %v, %v; want one record stamped by the broker", records, fetches.Err())
	}
}

func TestUnknownGroupHasNoOffsets(t *testing.T) {
	for _, version := range []string{"", "2.3"} {
		_, client := start(t, Options{Version: version})
		if offsets, err := kadm.NewClient(client).FetchOffsets(t.Context(), "new"); err != nil || len(offsets) > 0 {
			t.Errorf("version %q: got %v, %v", version, offsets, err)
		}
	}
}

func TestLogins(t *testing.T) {
	for password, want := range map[string]error{"right": nil, "wrong": kerr.SaslAuthenticationFailed} {
		for _, mechanism := range []sasl.Mechanism{
			saslplain.Auth{User: "a,b", Pass: password}.AsMechanism(),
			saslscram.Auth{User: "a,b", Pass: password}.AsSha256Mechanism(),
			saslscram.Auth{User: "a,b", Pass: password}.AsSha512Mechanism(),
		} {
			_, client := start(t, Options{Users: []User{{"a,b", "right"}}}, kgo.SASL(mechanism))
			if err := client.Ping(t.Context()); !errors.Is(err, want) {
				t.Errorf("%s with the %s password: got %v", mechanism.Name(), password, err)
			}
		}
	}
}
