// Package connect turns connection options into a cluster that has answered,
// or into a message that says what to change. It picks the client.
package connect

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"kpipe/internal/app"
	"kpipe/internal/kafka"
	"kpipe/internal/kafka/config"
	"kpipe/internal/kafka/franz"
	"kpipe/internal/stream"
)

const (
	librdkafkaClient = "librdkafka"
	goClient         = "go"
)

// Options say how to reach a cluster.
type Options struct {
	Properties      []config.Property
	Client          string // a demand
	PreferredClient string // gives way to settings that need the go client
	Timeout         time.Duration
	Group           string // the group that the program commits to
	UsesGroupID     bool   // it reads the offsets of the group in the property group.id
}

// Cluster is a cluster that has answered. Its Check and Produce hold a writer to
// what the brokers' version can do; only transactions are the caller's to check.
type Cluster struct {
	kafka.Admin
	kafka.Driver
	Settings *config.Settings
	Client   string // "librdkafka" or "go"
	Features Features

	env     *app.Env
	admin   *franz.Admin
	seed    string // the address that answered first
	brokers []broker
}

// Open makes first contact.
func Open(env *app.Env, o Options, role config.Role) (*Cluster, error) {
	c, err := prepare(env, o, role)
	if err != nil {
		return nil, err
	}
	if err := c.contact(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close closes the connections used for lookups.
func (c *Cluster) Close() { c.admin.Close() }

// prepare does all that needs no network. Its errors are those of usage.
func prepare(env *app.Env, o Options, role config.Role) (_ *Cluster, err error) {
	defer func() { err = stream.Usage.Wrap(err) }()
	s := config.Default()
	s.Log, s.ConnectTimeout = env.Log, o.Timeout
	warnings, err := s.Apply(env.Files, o.Properties)
	if err != nil {
		return nil, err
	}
	c := &Cluster{Settings: s, env: env, Driver: newDefaultDriver(s)}
	if c.Client, err = chooseClient(o, s.NeedsGo); err != nil {
		return nil, err
	}
	if c.Client == goClient {
		c.Driver = franz.NewDriver(s)
		for _, name := range s.OnlyLibrdkafka(role) {
			warnings = append(warnings, name+" has no effect: only the librdkafka client has it")
		}
	}
	if s.GroupID != "" && s.GroupID != o.Group && !o.UsesGroupID {
		warnings = append(warnings, "group.id has no effect: only --group joins a group or commits offsets")
	}
	for _, warning := range warnings {
		env.Warnf("%s", warning)
	}
	s.Log.Info("connecting", "brokers", s.Brokers, "protocol", s.Protocol(), "client", c.Client)
	c.admin, err = franz.NewAdmin(s)
	c.Admin = c.admin
	return c, err
}

func chooseClient(o Options, needsGo string) (string, error) {
	name := cmp.Or(o.Client, o.PreferredClient, DefaultClient)
	switch {
	case name != librdkafkaClient && name != goClient:
		return "", fmt.Errorf("--client (or KPIPE_CLIENT) is librdkafka or go, not %q", name)
	case o.Client == librdkafkaClient && DefaultClient == goClient:
		return "", errors.New("--client librdkafka: this build has only the go client, because it was made without cgo")
	case o.Client == librdkafkaClient && needsGo != "":
		return "", fmt.Errorf("--client librdkafka cannot honour %s: leave the flag out, and the go client is used", needsGo)
	case needsGo != "" || DefaultClient == goClient:
		return goClient, nil
	}
	return name, nil
}
