package kafkasink

import (
	"cmp"

	"kpipe/internal/app"
	"kpipe/internal/kafka"
	"kpipe/internal/kafka/connect"
	"kpipe/internal/stream"
)

// A plan is what all workers share.
type plan struct {
	*options
	sizeLimits
	topics   *topics
	home     *topic // the one that -t names, if it does
	check    func(*kafka.Message) error
	encoders encoders
}

func (p *plan) stage() stream.Stage[*batch] {
	return stream.Stage[*batch]{
		NewOutput:  func() *batch { return &batch{} },
		NewWorker:  func() stream.Worker[*batch] { return (&builder{plan: p, known: map[string]*topic{}}).build },
		SkipFields: p.mode == noMode && len(p.refs) == 0,
	}
}

// producerOptions leave the transactional id and its timeout to be set.
func (p *plan) producerOptions() kafka.ProducerOptions {
	o := kafka.ProducerOptions{MaxBatchBytes: p.maxBatchBytes, AddsOffsets: p.delivery.Path != ""}
	if p.topicFrom != nil || p.topics.allowsOversize(p.topic) {
		o.Oversize = p.topics.allowsOversize
	}
	return o
}

// lookUp finds the topic that -t names before a row is read, and sizes batches for it.
func (p *plan) lookUp(env *app.Env, cluster *connect.Cluster, g *grace) (err error) {
	asked := cluster.Settings.MaxRequestBytes
	p.topics = &topics{
		env: env, admin: cluster, grace: g, create: p.createTopic, assumedBytes: cmp.Or(asked, defaultMaxBytes),
		// A broker's refusal ends the run, which a user who allows dirty records has asked it not to.
		brokerJudges: asked == 0 && env.Flags.String("max-errors") == "0",
	}
	limit := p.topics.assumedBytes
	if p.topic != "" {
		p.home, err = p.topics.find(p.topic)
		if err != nil {
			return err
		}
		if asked == 0 || p.topicFrom == nil && p.home.maxBytes < asked {
			limit = p.home.maxBytes
		}
	}
	p.check, p.sizeLimits = cluster.Check, newSizeLimits(cluster, limit, p.topics.brokerJudges)
	switch {
	case p.topicFrom != nil:
	case p.partition != anyPartition:
		return stream.Usage.Wrap(p.home.checkPartition(int64(p.partition)))
	case p.mode.changes() && len(p.key) == 0 && !p.keepPartition && p.home.Partitions > 1:
		return errUnordered(p.home)
	}
	return nil
}
