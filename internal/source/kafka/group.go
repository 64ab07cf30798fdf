package kafkasource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"kpipe/internal/kafka"
)

// handoverWait is how long a rebalance waits for a write in progress. Past it the write's rows
// are read again by the next owner, rather than the whole group waiting on one blocked pipe.
const handoverWait = 2 * time.Second

// A membership is what the reader shares with the client's goroutine, which runs the rebalances.
type membership struct {
	reader  *reader
	member  kafka.Member
	fail    context.CancelCauseFunc
	initial []kafka.Partition // those that existed at the start, in order
	reading int               // the generation that the reader's cursors belong to
	writing chan struct{}     // full while rows are being written
	commits sync.Mutex        // keeps an older commit from landing after a newer one

	mu         sync.Mutex
	generation int // changes with every assignment and revocation
	assigned   []kafka.Partition
	joined     bool
	written    kafka.Offsets // of the assigned partitions
	committed  kafka.Offsets
	topics     map[string]kafka.Topic // those that written points into
}

func (r *reader) join(partitions []kafka.Partition, fail context.CancelCauseFunc) (err error) {
	if err := r.moveGroup(partitions); err != nil {
		return err
	}
	if r.o.Checkpoint != "" {
		_, err = r.handshake(nil)
	} else {
		err = r.openStream(nil)
	}
	if err != nil {
		return err
	}
	r.group = &membership{reader: r, fail: fail, writing: make(chan struct{}, 1), initial: partitions}
	return r.group.subscribe()
}

func (m *membership) wasThere(p kafka.Partition) bool {
	_, found := slices.BinarySearchFunc(m.initial, p, kafka.Partition.Compare)
	return found
}

// moveGroup applies an explicit start.
func (r *reader) moveGroup(partitions []kafka.Partition) error {
	if !r.o.MovesGroup() || r.rerun {
		return nil
	}
	starts, err := r.starts(r.ctx, partitions)
	if err != nil {
		return err
	}
	b, err := r.bounds(r.ctx, partitions)
	if err != nil {
		return err
	}
	for _, p := range partitions { // a broker takes any offset, and the group's old ones would be lost
		if starts[p], err = r.inRange(p, starts[p], b); err != nil {
			return err
		}
	}
	return r.admin.Commit(r.ctx, r.o.Group, starts)
}

// subscribe joins the group, or widens the subscription to the topics now known.
func (m *membership) subscribe() (err error) {
	r := m.reader
	topics := slices.Sorted(maps.Keys(r.known))
	switch {
	case len(topics) == 0:
	case m.member != nil:
		err = m.member.Subscribe(topics)
	default:
		m.member, err = r.driver.Join(kafka.Membership{
			Group: r.o.Group, Topics: topics, Refresh: min(max(cmp.Or(r.o.Discover, time.Hour), 100*time.Millisecond), time.Hour),
			Assigned: m.onAssigned, Revoked: m.onRevoked, Failed: m.fail,
		})
	}
	return err
}

func (m *membership) onAssigned(partitions []kafka.Partition) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.generation++
	m.assigned, m.joined = partitions, true
}

func (m *membership) onRevoked(member kafka.Member) {
	select {
	case m.writing <- struct{}{}:
		defer func() { <-m.writing }()
	case <-time.After(handoverWait):
	}
	err := m.dropDeletedTopics()
	if err == nil {
		err = m.commitTo(member)
	}
	if err != nil {
		m.warnUncommitted(err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.generation++
	m.assigned, m.joined, m.written, m.committed = nil, false, nil, nil
}

// dropDeletedTopics keeps the offsets of a deleted topic from being committed for a new one of its name.
func (m *membership) dropDeletedTopics() error {
	r := m.reader
	m.mu.Lock()
	topics, idle := m.topics, len(m.uncommitted(m.written)) == 0
	m.mu.Unlock()
	if idle {
		return nil
	}
	ctx, cancel := context.WithTimeout(r.env.Context, r.o.Connection.Timeout)
	defer cancel()
	_, deleted, err := r.survey(ctx, topics)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.written = maps.Clone(m.written)
	maps.DeleteFunc(m.written, func(p kafka.Partition, _ int64) bool { return slices.Contains(deleted, p.Topic) })
	return err
}

// uncommitted returns those of some offsets that are ahead of the group's. The caller holds mu.
func (m *membership) uncommitted(offsets kafka.Offsets) kafka.Offsets {
	offsets = maps.Clone(offsets)
	maps.DeleteFunc(offsets, func(p kafka.Partition, offset int64) bool {
		before, ok := m.committed[p]
		return ok && offset <= before
	})
	return offsets
}

// rewind lets the next commit of a partition go backwards.
func (m *membership) rewind(p kafka.Partition) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.committed, p)
}

// whileOwner runs write unless the cursors are those of an earlier generation, and notes how far it got.
func (m *membership) whileOwner(write func()) bool {
	m.writing <- struct{}{}
	defer func() { <-m.writing }()
	m.mu.Lock()
	current := m.generation == m.reading
	m.mu.Unlock()
	if !current {
		return false
	}
	write()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.generation == m.reading && m.reader.out.err == nil {
		m.written, m.topics = m.reader.positions(), m.reader.known
	}
	return true
}

func (m *membership) writtenOffsets() kafka.Offsets {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.written
}

// unsettled reports whether a member has yet to get its partitions, or the cursors for them.
func (m *membership) unsettled() bool {
	if m == nil || m.member == nil {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return !m.joined || m.generation != m.reading
}

// commit leaves a refusal by a rebalance to the revocation that follows, unless this is the last chance to tell.
func (m *membership) commit(final bool) error {
	err := m.commitTo(m.member)
	if !errors.Is(err, kafka.ErrRebalanced) {
		return err
	}
	if final {
		m.warnUncommitted(err)
	}
	return nil
}

func (m *membership) warnUncommitted(cause error) {
	m.reader.env.Warnf("%v; the next owner reads some records again", cause)
}

func (m *membership) commitTo(member kafka.Member) error {
	m.commits.Lock()
	defer m.commits.Unlock()
	r := m.reader
	m.mu.Lock()
	written, generation := m.written, m.generation
	m.mu.Unlock()
	offsets, err := r.durable(written)
	m.mu.Lock()
	offsets = m.uncommitted(offsets)
	m.mu.Unlock()
	if err != nil || len(offsets) == 0 {
		return err
	}
	ctx, cancel := context.WithTimeout(r.env.Context, r.o.Connection.Timeout)
	defer cancel()
	if err := member.Commit(ctx, offsets); err != nil {
		return fmt.Errorf("committing to group %s: %w", r.o.Group, err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.generation == generation && m.committed != nil {
		maps.Copy(m.committed, offsets)
	}
	return nil
}

// leave commits nothing more: the end of the read has, if it should.
func (m *membership) leave() {
	if m == nil || m.member == nil {
		return
	}
	m.mu.Lock()
	m.written = nil
	m.mu.Unlock()
	left := make(chan struct{})
	go func() { m.member.Close(); close(left) }()
	select {
	case <-left:
	case <-time.After(m.reader.o.Connection.Timeout):
	}
}
