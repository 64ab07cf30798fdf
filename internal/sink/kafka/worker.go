package kafkasink

import (
	"errors"
	"fmt"

	"kpipe/internal/kafka"
	"kpipe/internal/sink/kafka/message"
	"kpipe/internal/stream"
)

// A batch is the messages made of a run of rows, and the memory that they point into.
type batch struct {
	messages []kafka.Message
	notes    []note // one for each message
	memory   message.Memory
}

// A note is what a worker tells the sender about a message.
type note struct {
	message.Details
	topic      *topic
	hashedOver int32 // the number of partitions among which its key chose, or 0 if its key did not
	limit      int   // on its batchSize
}

func (b *batch) Len() int { return len(b.messages) }

func (b *batch) Truncate(n int) { b.messages, b.notes = b.messages[:n], b.notes[:n] }

func (b *batch) Reset() {
	b.Truncate(0)
	b.memory.Reset()
}

func (b *batch) add(m kafka.Message, n note) {
	b.messages, b.notes = append(b.messages, m), append(b.notes, n)
}

// A worker takes each row to a message that is ready to send, on one goroutine.
type worker struct {
	routes      *routes
	builder     *message.Builder
	clientCheck func(*kafka.Message) error
	known       map[string]*topic // spares it the lock of topics.find
}

func newWorker(r *routes, layout *message.Layout, clientCheck func(*kafka.Message) error) *worker {
	return &worker{routes: r, builder: layout.NewBuilder(), clientCheck: clientCheck, known: map[string]*topic{}}
}

func (w *worker) process(row *stream.Row, out *batch) (err error) {
	defer func() {
		if err != nil {
			w.builder.Rejected()
		}
	}()
	name, err := w.builder.Start(row)
	if err != nil {
		return err
	}
	t, err := w.findTopic(name)
	if err != nil {
		return err
	}
	out.add(kafka.Message{Line: row.Line}, note{topic: t, limit: w.routes.recordLimit(t)})
	m, n := &out.messages[out.Len()-1], &out.notes[out.Len()-1]
	m.Topic = t.Name
	if err := w.builder.Build(&m.Record, &n.Details, &out.memory); err != nil {
		return err
	}
	if err := w.routes.setPartition(row, m, n); err != nil {
		return err
	}
	if size := batchSize(&m.Record); size > n.limit {
		return w.routes.tooLarge(size, t)
	}
	return w.clientCheck(m)
}

func (w *worker) findTopic(name []byte) (*topic, error) {
	switch {
	case name == nil && w.routes.defaultTopic == nil && w.routes.Message.TopicFrom == nil:
		return nil, errors.New("the row lacks a name that --topic-template needs; -t would name a topic for such rows")
	case name == nil && w.routes.defaultTopic == nil:
		return nil, fmt.Errorf("--topic-from %s is null or missing; -t would name a topic for such rows", w.routes.Message.TopicFrom)
	case name == nil:
		return w.routes.defaultTopic, nil
	}
	if t := w.known[string(name)]; t != nil {
		return t, nil
	}
	t, err := w.routes.topics.find(string(name))
	if err == nil {
		w.known[t.Name] = t
	}
	return t, err
}
