package kafkasource

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"kpipe/internal/app"
	"kpipe/internal/kafka"
)

// A task is what every part of a read shares.
type task struct {
	env   *app.Env
	o     *Options
	admin kafka.Admin

	warnedOfOutage bool // since the last progress; only the read loop's goroutine uses it
}

// outage says once that the brokers cannot be reached.
func (t *task) outage(err error) {
	if !t.warnedOfOutage {
		t.env.Warnf("%v; still trying", err)
	}
	t.warnedOfOutage = true
}

// within gives a lookup a deadline.
func within(ctx context.Context, limit time.Duration, lookUp func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return lookUp(ctx)
}

// listed names a few partitions for a message.
func listed(partitions []kafka.Partition, describe func(kafka.Partition) string) string {
	const most = 5
	slices.SortFunc(partitions, kafka.Partition.Compare)
	var parts []string
	for _, p := range partitions[:min(len(partitions), most)] {
		parts = append(parts, describe(p))
	}
	if len(partitions) > most {
		parts = append(parts, fmt.Sprintf("and %d more", len(partitions)-most))
	}
	return strings.Join(parts, ", ")
}

// named says each topic once.
func named(partitions []kafka.Partition) string {
	topic := ""
	return listed(partitions, func(p kafka.Partition) string {
		if p.Topic == topic {
			return fmt.Sprint(p.ID)
		}
		topic = p.Topic
		return p.String()
	})
}
