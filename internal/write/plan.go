package write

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
	topics         *topics
	home           *topic // the one that -t names, if it does
	maxBatchBytes  int    // of the producer
	maxRecordBytes int    // the largest batchSize that it then takes
	check          func(*kafka.Message) error
	encoders       encoders
}

func (p *plan) stage() stream.Stage[*batch] {
	return stream.Stage[*batch]{
		NewOutput:  func() *batch { return &batch{} },
		NewWorker:  func() stream.Worker[*batch] { return (&builder{plan: p, known: map[string]*topic{}}).build },
		SkipFields: p.mode == noMode && len(p.refs) == 0,
	}
}

// lookUp finds the topic that -t names before a row is read, and sizes batches for it.
func (p *plan) lookUp(env *app.Env, cluster *connect.Cluster) (err error) {
	asked := cluster.Settings.MaxRequestBytes
	limit := cmp.Or(asked, defaultMaxBytes)
	p.topics = &topics{env: env, admin: cluster, create: p.createTopic, assumedBytes: limit, known: map[string]*topic{}}
	if p.topic != "" {
		if p.home, err = p.topics.find(p.topic); err != nil {
			return err
		}
		if asked == 0 || p.topicFrom == nil && p.home.maxBytes < asked {
			limit = p.home.maxBytes
		}
	}
	p.check, p.maxBatchBytes = cluster.Check, min(max(limit, 1024), stream.MaxLine) // the range that both clients take
	if p.maxRecordBytes = p.maxBatchBytes; cluster.Client == "go" {
		p.maxRecordBytes -= 4 // it counts the length that comes before a batch
	}
	switch {
	case p.topicFrom != nil:
	case p.partition != anyPartition:
		return stream.Usage.Wrap(p.home.checkPartition(int64(p.partition)))
	case p.mode.changes() && len(p.key) == 0 && !p.keepPartition && p.home.Partitions > 1:
		return errUnordered(p.home)
	}
	return nil
}
