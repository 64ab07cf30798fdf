package broker

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"kpipe/internal/kafka"
)

// Flags returns the flags that FromFlags reads.
func Flags() []cli.Flag {
	const cluster, secure = "Kafka", "Kafka security"
	return []cli.Flag{
		&cli.StringSliceFlag{Category: cluster, Name: "topic", Usage: "create the topic `NAME:PARTITIONS`; settings may follow, as in users:3:cleanup.policy=compact (repeatable)"},
		&cli.IntFlag{Category: cluster, Name: "nodes", Value: 1, Base: 10, Usage: "run `N` brokers"},
		&cli.BoolFlag{Category: cluster, Name: "auto-create", Usage: "create a missing topic when a client asks for it"},
		&cli.StringFlag{Category: cluster, Name: "kafka-version", Usage: "speak no newer protocol than Kafka `RELEASE`, such as 0.11.0 or 2.8"},
		&cli.StringFlag{Category: cluster, Name: "advertise", Usage: "name `HOST[:PORT]` in metadata, like advertised.listeners"},
		&cli.BoolFlag{Category: secure, Name: "tls", Usage: "serve TLS; $KPIPE_SANDBOX_CERTS holds ca.pem, and $KPIPE_SANDBOX_CONFIG is a client's properties file"},
		&cli.BoolFlag{Category: secure, Name: "mtls", Usage: "serve TLS and demand a certificate, such as client.pem with client.key in $KPIPE_SANDBOX_CERTS"},
		&cli.StringFlag{Category: secure, Name: "certs", Usage: "serve TLS with server.pem, server.key and ca.pem from `FOLDER` instead of made-up ones"},
		&cli.StringSliceFlag{Category: secure, Name: "sasl", Usage: "demand a PLAIN or SCRAM login and accept `USER:PASSWORD`; $KPIPE_SANDBOX_CONFIG logs in as the first (repeatable)"},
		&cli.StringSliceFlag{Category: secure, Name: "iam", Usage: "demand a login and accept MSK IAM tokens of the access key `ID`, whatever their signature (repeatable)"},
		&cli.StringFlag{Category: secure, Name: "service-keytab", Usage: "demand a login and accept Kerberos tickets for the keys of SERVICE/localhost in `FILE`"},
		&cli.StringSliceFlag{Category: secure, Name: "sasl-mechanism", Usage: "offer only the mechanism `NAME` (repeatable)"},
		&cli.DurationFlag{Category: secure, Name: "sasl-lifetime", Usage: "end each login after `DURATION`, like connections.max.reauth.ms", DefaultText: "never"},
		&cli.StringSliceFlag{Category: secure, Name: "deny-topic", Usage: "refuse all access to the topic `NAME` (repeatable)"},
		&cli.StringSliceFlag{Category: secure, Name: "deny-group", Usage: "refuse all access to the group `NAME` (repeatable)"},
	}
}

// FromFlags reads Flags. Its errors are mistakes of usage.
func FromFlags(c *cli.Context) (Options, error) {
	o := Options{
		Nodes: c.Int("nodes"), AutoCreate: c.Bool("auto-create"),
		Version: c.String("kafka-version"), Advertise: c.String("advertise"),
		TLS: c.Bool("tls"), MutualTLS: c.Bool("mtls"), CertDir: c.String("certs"),
		IAMKeys: c.StringSlice("iam"), Keytab: c.String("service-keytab"),
		Mechanisms: c.StringSlice("sasl-mechanism"), SessionLifetime: c.Duration("sasl-lifetime"),
		DenyTopics: c.StringSlice("deny-topic"), DenyGroups: c.StringSlice("deny-group"),
	}
	if o.Nodes < 1 || o.Nodes > 100 {
		return o, errors.New("--nodes takes a number from 1 to 100")
	}
	for _, text := range c.StringSlice("topic") {
		topic, err := ParseTopic(text)
		if err != nil {
			return o, fmt.Errorf("--topic %w", err)
		}
		o.Topics = append(o.Topics, topic)
	}
	for _, text := range c.StringSlice("sasl") {
		name, password, _ := strings.Cut(text, ":")
		if name == "" || password == "" {
			return o, errors.New("--sasl takes USER:PASSWORD")
		}
		o.Users = append(o.Users, User{name, password})
	}
	return o, nil
}

// ParseTopic reads NAME[:PARTITIONS[:SETTING=VALUE]...].
func ParseTopic(text string) (Topic, error) {
	const maxPartitions = 100_000
	parts := strings.Split(text, ":")
	topic := Topic{Name: parts[0], Partitions: 1, Configs: map[string]string{}}
	if !kafka.IsTopicName(topic.Name) {
		return topic, fmt.Errorf("%q: want NAME:PARTITIONS, with one name of letters, digits and . _ -", text)
	}
	if len(parts) == 1 {
		return topic, nil
	}
	n, err := strconv.Atoi(parts[1])
	if err != nil || n < 1 || n > maxPartitions {
		return topic, fmt.Errorf("%q: want NAME:PARTITIONS, with 1 to %d partitions", text, maxPartitions)
	}
	topic.Partitions = int32(n)
	for _, setting := range parts[2:] {
		name, value, ok := strings.Cut(setting, "=")
		if !ok {
			return topic, fmt.Errorf("%q: want SETTING=VALUE after the partitions, not %q", text, setting)
		}
		if _, err := strconv.ParseInt(value, 10, 64); err != nil && (strings.HasSuffix(name, ".ms") || strings.HasSuffix(name, ".bytes")) {
			return topic, fmt.Errorf("%q: %s takes a whole number", text, name)
		}
		topic.Configs[name] = value
	}
	return topic, nil
}
