package kafkasink

import (
	"errors"
	"fmt"
	"strconv"

	"kpipe/internal/column"
	"kpipe/internal/kafka"
	"kpipe/internal/stream"
)

// A builder turns rows into messages, on one goroutine. What it puts in a message lies in the row's
// line or in the batch; everything else lasts until the next row.
type builder struct {
	*plan
	known map[string]*topic

	row     *stream.Row
	out     *batch
	scope   column.Scope
	scratch stream.Arena
	cells   []cell
	loaded  bool // cells are this row's
	picked  []cell
	object  []byte
	losses  losses
}

func (b *builder) build(row *stream.Row, out *batch) (err error) {
	b.row, b.out, b.loaded, b.losses = row, out, false, 0
	b.scope.Reset(row)
	b.scratch.Reset()
	if op := row.Get(stream.Op); !stream.IsNull(op) && !b.mode.changes() {
		return fmt.Errorf("it is a change row (__op__ is %.20s), and only --mode dataworks_json, canal_json or debezium_json can say so", op)
	}
	out.add(kafka.Message{Line: row.Line}, note{})
	m, n := &out.messages[out.Len()-1], &out.notes[out.Len()-1]
	if n.topic, err = b.findTopic(); err != nil {
		return err
	}
	m.Topic, n.limit = n.topic.Name, b.recordLimit(n.topic)
	// Under a mode, a flat row's attributes are columns like any other.
	attributes := b.mode == noMode || b.isMessage()
	if m.Headers, err = b.buildHeaders(attributes); err != nil {
		return err
	}
	if m.Timestamp, n.stamped, err = b.buildTimestamp(attributes); err != nil {
		return err
	}
	m.Partition = anyPartition
	if b.mode.changes() {
		err = b.buildChange(m, n)
	} else if m.Key, err = b.buildKey(m.Topic, attributes); err == nil {
		m.Value, err = b.buildValue(m.Topic)
	}
	if err != nil {
		return err
	}
	if err := b.place(m, n); err != nil {
		return err
	}
	if size := batchSize(&m.Record); size > n.limit {
		return b.tooLarge(size, n.topic)
	}
	n.losses = b.losses
	return b.check(m)
}

func (b *builder) findTopic() (*topic, error) {
	if b.topicFrom == nil {
		return b.home, nil
	}
	c, err := b.cell(b.topicFrom)
	if err != nil {
		return nil, err
	}
	name, err := b.content(&c)
	switch {
	case err != nil:
		return nil, err
	case name == nil && b.home == nil:
		return nil, fmt.Errorf("--topic-from %s is null or missing; -t would name a topic for such rows", b.topicFrom.name)
	case name == nil:
		return b.home, nil
	}
	if t := b.known[string(name)]; t != nil {
		return t, nil
	}
	t, err := b.topics.find(string(name))
	if err == nil {
		b.known[t.Name] = t
	}
	return t, err
}

func (b *builder) place(m *kafka.Message, n *note) error {
	t := n.topic
	switch {
	case b.partition != anyPartition:
		m.Partition = b.partition
		return b.topics.checkPartition(t, int64(b.partition))
	case b.keepPartition:
		partition, ok, err := b.row.Int(stream.Partition)
		if err != nil {
			return err
		}
		if !ok {
			return errors.New("--keep-partition needs a __partition__")
		}
		m.Partition = int32(partition)
		return b.topics.checkPartition(t, partition)
	case m.Key != nil:
		n.hashedOver = t.partitions.Load()
		m.Partition = partitionOf(m.Key, n.hashedOver)
	case !b.mode.changes():
	case t.Partitions > 1 && stream.IsNull(b.row.Get(stream.DDL)):
		return errUnordered(t)
	default: // they stay in order there, even if partitions have been added since
		m.Partition = 0
	}
	return nil
}

func (b *builder) buildHeaders(attributes bool) (_ []stream.Header, err error) {
	out, start := b.out, len(b.out.headers)
	if attributes {
		if out.headers, err = out.arena.Headers(out.headers, b.row.Get(stream.Headers)); err != nil {
			return nil, err
		}
	}
	out.headers = append(out.headers, b.headers...)
	return out.headers[start:len(out.headers):len(out.headers)], nil
}

// buildTimestamp returns false if the time of sending is meant, with a time close to that.
func (b *builder) buildTimestamp(attributes bool) (millis int64, stamped bool, err error) {
	c := cell{json: b.row.Get(stream.Timestamp)}
	switch {
	case b.timestamp != nil:
		if c, err = b.cell(b.timestamp); err != nil {
			return 0, false, err
		}
		if c.json == nil {
			return 0, false, fmt.Errorf("--timestamp %s: the row has no such column", b.timestamp.name)
		}
	case b.stampNow || !attributes || c.json == nil:
		return b.started.UnixMilli(), false, nil
	}
	switch {
	case c.isNull():
		return stream.NoTimestamp, true, nil
	case c.isTime():
	case c.json[0] != '"':
		if millis, err = strconv.ParseInt(string(c.json), 10, 64); err == nil {
			return millis, true, nil
		}
		fallthrough
	default:
		if c.time, err = b.parseTime(&c); err != nil {
			return 0, false, fmt.Errorf("the timestamp: %w", err)
		}
	}
	return c.time.UnixMilli(), true, nil
}
