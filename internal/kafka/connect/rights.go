package connect

import (
	"cmp"
	"errors"

	"kpipe/internal/app"
	"kpipe/internal/kafka"
	"kpipe/internal/kafka/config"
)

// CheckRead is kcat-read --check. The group may be empty.
func CheckRead(env *app.Env, topics []string, group string) error {
	return check(env, config.Consumer, func(c *Cluster, r *report) {
		var partitions []kafka.Partition
		for _, name := range topics {
			found, err := c.checkReadable(name)
			partitions = append(partitions, found...)
			r.add("topic "+name, count(len(found), "partition")+", readable", err)
		}
		if len(topics) == 0 {
			c.checkVisible(r, "read")
		}
		if group != "" {
			c.checkGroup(r, group, partitions)
		}
	})
}

// WriteNeeds is what a kwrite command would use. All but Topics may be empty.
type WriteNeeds struct {
	Topics          []string
	Create          bool // a missing topic would be created
	TransactionalID string
	Group           string // holds a checkpoint's receipts, which are offsets of the first topic
}

// CheckWrite is kwrite --check.
func CheckWrite(env *app.Env, needs WriteNeeds) error {
	return check(env, config.Producer, func(c *Cluster, r *report) {
		ctx := env.Stopping
		var existing []string
		for _, name := range needs.Topics {
			found, err := c.Topics(ctx, name)
			switch {
			case errors.Is(err, kafka.ErrNoTopic) && needs.Create:
				r.add("topic "+name, "missing, and can be created; writing can be checked once it exists", c.admin.CheckCreate(ctx, name))
			case err != nil:
				r.add("topic "+name, "", kafka.TopicRight("Write", name).Explain(err))
			default:
				existing = append(existing, name)
				r.add("topic "+name, count(int(found[0].Partitions), "partition")+", writable", c.admin.CheckWrite(ctx, name))
			}
		}
		if len(needs.Topics) == 0 {
			c.checkVisible(r, "written")
		}
		switch {
		case needs.TransactionalID != "" && !c.Features.Transactions:
			r.add("transactions", "", errors.New("they need Kafka 0.11 or later"))
		case needs.TransactionalID != "":
			r.add("transactional id "+needs.TransactionalID, "usable", c.admin.CheckTransactions(ctx, needs.TransactionalID))
		case r.err == nil && len(existing) > 0 && c.Settings.Idempotent && c.Features.Idempotence:
			r.add("idempotence", "allowed", c.admin.CheckIdempotence(ctx))
		}
		if needs.Group == "" {
			return
		}
		err := c.CheckCommit(ctx, needs.Group)
		if err == nil && len(existing) > 0 {
			_, err = c.checkReadable(existing[0])
		}
		r.add("receipts in group "+needs.Group, "can be committed", err)
	})
}

func (c *Cluster) checkVisible(r *report, verb string) {
	visible, err := c.Topics(c.env.Stopping)
	r.add("topics", count(len(visible), "topic")+" visible; -t checks that one can be "+verb, err)
}

// checkReadable fetches too, since Describe on a topic does not imply Read.
func (c *Cluster) checkReadable(name string) (partitions []kafka.Partition, err error) {
	defer func() { err = kafka.TopicRight("Read", name).Explain(err) }()
	ctx := c.env.Stopping
	found, err := c.Topics(ctx, name)
	if err != nil {
		return nil, err
	}
	for id := range found[0].Partitions {
		partitions = append(partitions, kafka.Partition{Topic: name, ID: id})
	}
	ends, err := c.Ends(ctx, partitions, false)
	if err != nil {
		return nil, err
	}
	var refused error
	err = c.Peek(ctx, ends, func(f kafka.Fetch) { refused = cmp.Or(refused, f.Err) })
	return partitions, cmp.Or(err, refused)
}

func (c *Cluster) checkGroup(r *report, group string, partitions []kafka.Partition) {
	var offsets kafka.Offsets
	err := c.CheckCommit(c.env.Stopping, group)
	if err == nil {
		offsets, err = c.Committed(c.env.Stopping, group, partitions)
	}
	r.add("group "+group, "offsets for "+count(len(offsets), "partition")+", can commit", err)
}
