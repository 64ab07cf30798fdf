package kafkasource

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"time"

	"kpipe/internal/delivery"
	"kpipe/internal/kafka"
	"kpipe/internal/stream"
)

// waves is the reader's side of delivery: marks, the checkpoint and the group's offsets.
type waves struct {
	open       bool
	run        string
	number     int64
	began      time.Time
	rowsBefore int64
	retryAt    time.Time         // of a wave whose topics could not be checked
	file       *delivery.OutFile // with --out-file, the reader is its own sink
	committed  kafka.Offsets
}

func (w *waves) postponed() bool { return time.Now().Before(w.retryAt) }

func (w *waves) close() error {
	if w.file == nil {
		return nil
	}
	return w.file.Close()
}

func (r *reader) openStream(starts kafka.Offsets) (err error) {
	if err := r.openOutput(); err != nil {
		return err
	}
	w := &r.waves
	w.run, w.began = rand.Text()[:16], time.Now()
	opening := r.complete(&stream.Mark{}, starts)
	if r.o.Checkpoint != "" {
		opening.Source = &r.o.Identity
		if opening.Source.Cluster, err = r.admin.ClusterID(r.ctx); err != nil {
			return err
		}
	}
	if w.file != nil {
		err = w.file.Begin(r.ctx, opening)
	} else {
		err = r.writeMark(opening)
	}
	w.open = err == nil
	return err
}

// handshake opens a checkpointed stream, and returns the done offsets once the sink has settled the last run.
func (r *reader) handshake(starts kafka.Offsets) (stream.Offsets, error) {
	if err := r.openStream(starts); err != nil {
		return nil, err
	}
	if r.waves.file != nil {
		return r.waves.file.Done(), nil
	}
	state, err := delivery.Await(r.ctx, r.o.Checkpoint, r.waves.run, r.o.Connection.Timeout, func(s *delivery.State) bool { return s.Pending == nil })
	if err != nil {
		return nil, sinkGone(err)
	}
	return state.Done.Offsets, nil
}

// sinkGone ends the reader as a closed stdout does: the sink has said what is wrong.
func sinkGone(err error) error {
	if errors.Is(err, delivery.ErrSinkGone) {
		return stream.Closed.Wrap(err)
	}
	return err
}

// resume replaces the flags' starts by the checkpoint's. A partition that it lacks is new, and starts at its beginning.
func (r *reader) resume(starts kafka.Offsets) (kafka.Offsets, error) {
	done, err := r.handshake(starts)
	if err != nil {
		return nil, err
	}
	resumed := kafka.Offsets{}
	var fresh []kafka.Partition
	for p, start := range starts {
		offset, ok := done.Get(p.Topic, p.ID)
		if resumed[p] = offset; !ok {
			fresh = append(fresh, p)
		}
		if !ok || offset != start {
			delete(r.early, p)
		}
	}
	beginnings, err := r.beginnings(fresh)
	maps.Copy(resumed, beginnings)
	return resumed, err
}

// complete fills in what every mark carries.
func (r *reader) complete(mark *stream.Mark, offsets kafka.Offsets) *stream.Mark {
	mark.Wave, mark.Run, mark.Offsets = r.waves.number, r.waves.run, stream.Offsets{}
	r.waves.number++
	for p, offset := range offsets {
		mark.Offsets.Set(p.Topic, p.ID, offset)
	}
	if r.o.Checkpoint != "" {
		mark.TopicIDs = map[string]string{}
		for name, topic := range r.known {
			mark.TopicIDs[name] = topic.ID
		}
	}
	return mark
}

func (r *reader) writeMark(mark *stream.Mark) error {
	if r.out.err == nil && (r.o.Marks || r.o.Checkpoint != "") {
		_, r.out.err = r.out.to.Write(mark.Append(nil))
	}
	return r.out.err
}

func (r *reader) waveIfDue() error {
	if r.o.WaveInterval == 0 || time.Since(r.waves.began) < r.o.WaveInterval || r.waves.postponed() {
		return nil
	}
	return r.nextWave()
}

// nextWave ends a wave in mid-stream. What the brokers are needed for can wait for a later one.
func (r *reader) nextWave() error {
	if err := r.flush(); err != nil {
		return err
	}
	err := r.within(r.o.Connection.Timeout+goneWait, r.confirmRows)
	if errors.Is(err, kafka.ErrUnreachable) {
		r.waves.retryAt = time.Now().Add(r.o.Connection.Timeout)
		r.watch.unreachable(r.env, err)
		return nil
	}
	if err != nil {
		return err
	}
	if err := r.endWave(&stream.Mark{}); err != nil {
		return err
	}
	err = r.within(r.o.Connection.Timeout, func(ctx context.Context) error { return r.commitGroup(ctx, false) })
	if kind, _ := stream.KindOf(err); err == nil || kind != stream.Failed || r.ctx.Err() != nil || errors.Is(err, kafka.ErrGroupActive) || errors.Is(err, kafka.ErrDenied) {
		return err
	}
	r.env.Warnf("%v; the next wave tries again", err)
	return nil
}

// within gives a lookup a deadline. The end of the read ends it too.
func (r *reader) within(limit time.Duration, lookUp func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(r.ctx, limit)
	defer cancel()
	return lookUp(ctx)
}

// lastWave ends the stream with its closing mark.
func (r *reader) lastWave(mark *stream.Mark) error {
	if err := r.flush(); err != nil {
		return err
	}
	err := r.finishing(r.confirmRows)
	if errors.Is(err, kafka.ErrUnreachable) {
		err = fmt.Errorf("the last rows could not be checked against the topics' ids: %w", err)
		if !r.o.Marks && r.o.Checkpoint == "" && r.o.Group == "" { // nothing vouches for them
			r.env.Warnf("%v", err)
			err = nil
		}
	}
	if err != nil {
		return err
	}
	if err := r.endWave(mark); err != nil {
		return err
	}
	if err := r.awaitSink(); err != nil {
		return err
	}
	return r.finishing(func(ctx context.Context) error { return r.commitGroup(ctx, true) })
}

// endWave accounts for the rows that have been written and confirmed: by a mark, or in the checkpoint.
func (r *reader) endWave(mark *stream.Mark) (err error) {
	defer r.watch.excuse(time.Now()) // the next stage may block the write for long
	if err := r.env.SyncRejects(); err != nil {
		return err
	}
	w := &r.waves
	r.complete(mark, r.written())
	if w.file == nil {
		err = r.writeMark(mark)
	} else {
		err = w.file.EndWave(r.env.Context, mark)
	}
	w.began, w.rowsBefore, r.out.err = time.Now(), r.out.rows, err
	return err
}

// written returns the offsets that the output covers.
func (r *reader) written() kafka.Offsets {
	if r.group != nil {
		return r.group.writtenOffsets()
	}
	return r.positions()
}

// awaitSink waits until the checkpoint covers what has been written, if a group is to be committed that far.
func (r *reader) awaitSink() error {
	if r.o.Group == "" || r.o.Checkpoint == "" || r.waves.file != nil {
		return nil
	}
	written := r.written()
	_, err := delivery.Await(r.env.Context, r.o.Checkpoint, r.waves.run, 0, func(s *delivery.State) bool {
		return maps.Equal(clip(written, s.Done.Offsets), written)
	})
	return sinkGone(err)
}

// commitGroup commits what has been written, or under a checkpoint what is done of it.
func (r *reader) commitGroup(ctx context.Context, final bool) error {
	if r.o.Group == "" {
		return nil
	}
	if r.group != nil {
		return r.group.commit(final)
	}
	offsets, err := r.durable(r.written())
	if err != nil || len(offsets) == 0 || maps.Equal(offsets, r.waves.committed) {
		return err
	}
	if err := r.admin.Commit(ctx, r.o.Group, offsets); err != nil {
		return err
	}
	r.waves.committed = offsets
	return nil
}

// durable cuts written offsets down to what is safe to commit. Any goroutine may call it.
func (r *reader) durable(written kafka.Offsets) (kafka.Offsets, error) {
	if r.o.Checkpoint == "" {
		return written, r.out.sync()
	}
	state, err := delivery.Load(r.o.Checkpoint)
	if state == nil {
		return nil, err
	}
	return clip(written, state.Done.Offsets), nil
}

func clip(written kafka.Offsets, done stream.Offsets) kafka.Offsets {
	clipped := kafka.Offsets{}
	for p, offset := range written {
		if limit, ok := done.Get(p.Topic, p.ID); ok {
			clipped[p] = min(offset, limit)
		}
	}
	return clipped
}

// checkGroup refuses to read for a group whose commits would be refused afterwards.
func (r *reader) checkGroup() error {
	if r.o.Group == "" {
		return nil
	}
	if err := r.admin.CheckCommit(r.ctx, r.o.Group); err != nil {
		return err
	}
	active, err := r.admin.GroupActive(r.ctx, r.o.Group)
	if active {
		return fmt.Errorf("group %s: %w; stop them first, or join them with --follow", r.o.Group, kafka.ErrGroupActive)
	}
	return err
}
