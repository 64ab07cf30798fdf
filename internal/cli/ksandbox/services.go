package ksandbox

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"kpipe/internal/app"
	"kpipe/internal/sandbox"
	"kpipe/internal/sandbox/broker"
)

// ServiceFlags returns the flags that run and serve share.
func ServiceFlags() []cli.Flag {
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
		&cli.StringSliceFlag{Category: "MaxCompute", Name: "sql", Usage: "run the DDL `STATEMENT` in the stand-in first (repeatable)"},
	}
}

// ReadServices reads and checks those flags.
func ReadServices(f *app.Flags) (sandbox.Options, error) {
	o := broker.Options{
		Nodes: f.Int("nodes"), AutoCreate: f.Bool("auto-create"),
		Version: f.String("kafka-version"), Advertise: f.String("advertise"),
		TLS: f.Bool("tls"), MutualTLS: f.Bool("mtls"), CertDir: f.String("certs"),
		IAMKeys: f.StringSlice("iam"), Keytab: f.String("service-keytab"), Files: f.Files,
		Mechanisms: f.StringSlice("sasl-mechanism"), SessionLifetime: f.Duration("sasl-lifetime"),
		DenyTopics: f.StringSlice("deny-topic"), DenyGroups: f.StringSlice("deny-group"),
	}
	f.Check(app.OnlyIf("nodes", o.Nodes >= 1 && o.Nodes <= 100, "takes a number from 1 to 100"))
	for _, text := range f.StringSlice("topic") {
		topic, err := broker.ParseTopic(text)
		if err != nil {
			f.Fail(fmt.Errorf("--topic %w", err))
		}
		o.Topics = append(o.Topics, topic)
	}
	for _, text := range f.StringSlice("sasl") {
		name, password, _ := strings.Cut(text, ":")
		f.Refuse(name == "" || password == "", "--sasl takes USER:PASSWORD")
		o.Users = append(o.Users, broker.User{Name: name, Password: password})
	}
	return sandbox.Options{Kafka: o, SQL: f.StringSlice("sql")}, f.Err()
}
