package connect

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"kpipe/internal/app"
	"kpipe/internal/kafka"
	"kpipe/internal/kafka/config"
)

// Check walks through connection, TLS, login, brokers, topics and group, and
// prints each step's result. It returns the first failure, and commits nothing.
func Check(env *app.Env, topics []string, group string) error {
	c, err := prepare(env, config.Consumer)
	if err != nil {
		return err
	}
	defer c.Close()
	r := &report{env: env}
	if c.checkContact(r); r.err != nil {
		return r.err
	}
	var partitions []kafka.Partition
	for _, name := range topics {
		found, detail, err := c.checkTopic(name)
		partitions = append(partitions, found...)
		r.add("topic "+name, detail, err)
	}
	if len(topics) == 0 {
		visible, err := c.Topics(env.Stopping)
		r.add("topics", count(len(visible), "topic")+" visible; -t checks that one can be read", err)
	}
	if group != "" {
		offsets, err := c.Committed(env.Stopping, group, partitions)
		if err == nil {
			_, err = c.GroupActive(env.Stopping, group)
		}
		r.add("group "+group, "offsets for "+count(len(offsets), "partition"), err)
	}
	return r.err
}

type report struct {
	env *app.Env
	err error
}

func (r *report) add(name, detail string, err error) {
	verdict := "ok"
	if err != nil {
		verdict, detail = "FAILED", err.Error()
	}
	_, writeErr := fmt.Fprintf(r.env.Stdout, "%-6s  %s: %s\n", verdict, name, detail)
	r.err = cmp.Or(r.err, err, writeErr)
}

func (c *Cluster) checkContact(r *report) {
	err := c.contact()
	if err == nil {
		err = c.reachAll()
	}
	failed, isFailure := errors.AsType[*failure](err)
	address := c.seed
	if isFailure {
		address = cmp.Or(address, failed.address)
	} else if err != nil {
		r.err = err
		return
	}
	for at, line := range [...][2]string{
		connectionStep: {"connection", address},
		tlsStep:        {"TLS", describeTLS(c.Settings.TLS)},
		loginStep:      {"login", describeLogin(c.Settings.SASL)},
		brokersStep:    {"brokers", c.describeBrokers()},
	} {
		if isFailure && failed.step == step(at) {
			r.add(line[0], "", err)
			return
		}
		r.add(line[0], line[1], nil)
	}
}

// reachAll tries every advertised address; Open is content with one.
func (c *Cluster) reachAll() error {
	ctx, whole, cancel := c.deadlines()
	defer cancel()
	var all errgroup.Group
	for _, b := range c.brokers {
		all.Go(func() error {
			if a := b.ask(ctx, versionsRequest()); a.err != nil {
				return c.blameAdvertised(c.diagnose(whole, []attempt{a}))
			}
			return nil
		})
	}
	return all.Wait()
}

// checkTopic fetches too, since the right to describe a topic is not the right to read it.
func (c *Cluster) checkTopic(name string) (partitions []kafka.Partition, detail string, err error) {
	ctx := c.env.Stopping
	found, err := c.Topics(ctx, name)
	if err != nil {
		return nil, "", err
	}
	for id := range found[0].Partitions {
		partitions = append(partitions, kafka.Partition{Topic: name, ID: id})
	}
	ends, err := c.Ends(ctx, partitions, false)
	if err != nil {
		return nil, "", err
	}
	var refused error
	err = c.Peek(ctx, ends, func(f kafka.Fetch) { refused = cmp.Or(refused, f.Err) })
	return partitions, count(len(partitions), "partition") + ", readable", cmp.Or(err, refused)
}

func describeTLS(t *config.TLS) string {
	if t == nil {
		return "not used"
	}
	detail := "certificate NOT verified"
	if t.VerifyName {
		detail = "certificate and host name verified"
	} else if t.VerifyChain {
		detail = "certificate verified, host name not checked"
	}
	if len(t.Identities) > 0 {
		detail += fmt.Sprintf("; client certificate %q", t.Identities[0].Leaf.Subject)
	}
	return detail
}

func describeLogin(login *config.SASL) string {
	switch {
	case login == nil:
		return "not used"
	case login.Kerberos != nil:
		return "Kerberos as " + login.Kerberos.Principal()
	case login.IAM != nil:
		return "AWS MSK IAM"
	}
	return login.Mechanism // a user name is often half of an API key
}

func (c *Cluster) describeBrokers() string {
	parts := []string{fmt.Sprintf("%d reachable", len(c.brokers))}
	if !c.Features.Transactions {
		parts = append(parts, "too old for headers, idempotence and transactions")
	}
	return strings.Join(append(parts, "client "+c.Client), "; ")
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
