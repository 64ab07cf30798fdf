package mcsink

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"kpipe/internal/delivery"
	mc "kpipe/internal/maxcompute"
	"kpipe/internal/stream"
)

const (
	// A new table's types are inferred from this much of the input, or from all before the first commit.
	sampleRows  = 10_000
	sampleBytes = 16 << 20
)

// sink is the table as a destination of the commit loop.
type sink struct {
	*target
	uploader *uploader
	mu       sync.Mutex // keeps the descriptors' timer apart from the commit loop

	waiting      []deferredRow // for the table to be created or to grow
	waitingBytes int
	staged       []stagedUpload
	ignored      int64 // values left out
	keyless      int64 // rows for a NULL partition
}

var _ delivery.Sink[*output] = (*sink)(nil)

func (s *sink) Name() string { return "maxcompute:" + strings.ToLower(s.name.String()) }

func (s *sink) Open(ctx context.Context, _ delivery.Session) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.open(ctx)
}

func (s *sink) Write(ctx context.Context, out *output) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.send(ctx, out); err != nil {
		return err
	}
	for _, row := range out.deferred {
		s.waiting = append(s.waiting, deferredRow{slices.Clone(row.text), row.line})
		s.waitingBytes += len(row.text)
	}
	if s.table != nil || s.protobuf != nil || len(s.waiting) >= sampleRows || s.waitingBytes >= sampleBytes {
		return s.catchUp(ctx)
	}
	return nil
}

func (s *sink) send(ctx context.Context, out *output) error {
	if len(out.placed) == 0 {
		return nil
	}
	s.ignored += out.ignored
	if s.dryRun {
		return nil
	}
	s.uploader.table = s.table
	return s.uploader.add(ctx, out)
}

// catchUp makes the table fit the waiting rows, as far as it may, and then encodes them.
func (s *sink) catchUp(ctx context.Context) error {
	rows := s.waiting
	if s.waiting, s.waitingBytes = nil, 0; len(rows) == 0 {
		return nil
	}
	if err := s.fit(ctx, rows); err != nil {
		return err
	}
	var row stream.Row
	out := &output{plan: s.plan.Load()}
	var e *encoder
	if out.plan != nil {
		e = newEncoder(s.config, out.plan)
		e.settled, e.now = true, time.Now()
	}
	for _, r := range rows {
		row.Line = r.line
		err := row.Parse(r.text)
		if err == nil && e != nil {
			err = e.encode(&row, out)
		} else if err == nil {
			err = s.whyNoTable(&row)
		}
		if err != nil {
			if err := s.env.Reject(row.Dirty(err)); err != nil {
				return err
			}
		}
	}
	return s.send(ctx, out)
}

// Stage uploads what is left. The receipt lists the uploads, which is all that is needed to finish them.
func (s *sink) Stage(ctx context.Context, _ int64) (delivery.Receipt, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := errors.Join(s.catchUp(ctx), s.env.SyncRejects()); err != nil || s.dryRun {
		return nil, err
	}
	if len(s.uploader.parts) > 0 {
		// If another writer has grown the table, uploads begun before that are replaced while they still can be.
		if err := s.reread(ctx); err != nil {
			return nil, err
		}
	}
	s.uploader.table = s.table
	if s.upload.overwrite {
		if err := s.replaceEmpty(); err != nil {
			return nil, err
		}
	}
	var err error
	if s.staged, err = s.uploader.stage(ctx); err != nil || len(s.staged) == 0 {
		return nil, err
	}
	if s.delivery.Atomic && s.env.Interrupted() { // uploading may have taken long
		return nil, stream.Incomplete.Errorf("interrupted")
	}
	return json.Marshal(s.staged)
}

// replaceEmpty gives an upload to each partition that an overwrite names and no row went to.
func (s *sink) replaceEmpty() error {
	const refusal = "there are no rows for %s, and replacing it with nothing takes --allow-empty"
	p := s.plan.Load()
	if p == nil { // with no rows to infer its columns from, the table was never created
		if s.allowEmpty {
			return nil
		}
		return fmt.Errorf(refusal, "table "+s.name.String())
	}
	for _, partition := range p.named {
		if s.uploader.parts[partition] == nil && !s.allowEmpty {
			return fmt.Errorf(refusal, partitionText(partition))
		}
		if _, err := s.uploader.part(partition); err != nil {
			return err
		}
	}
	return nil
}

func (s *sink) Commit(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	uploads := s.staged
	s.staged = nil
	for _, u := range uploads {
		if strings.Contains(u.Partition, "="+mc.NullPartition) {
			s.keyless += u.Rows
		}
	}
	return finishAll(uploads, func(u stagedUpload) error {
		err := s.client.Commit(ctx, u.UploadID)
		if err == nil {
			s.env.Stats.Written.Add(u.Rows)
			s.env.Stats.Counter("commits").Add(1)
		}
		return err
	})
}

// Settle finishes the pending uploads. It never reports a wave as lost: a commit
// that the killed run had sent could land at any time.
func (s *sink) Settle(ctx context.Context, _ string, pending delivery.Wave) (bool, error) {
	var uploads []stagedUpload
	if len(pending.Receipt) > 0 {
		if err := json.Unmarshal(pending.Receipt, &uploads); err != nil {
			return false, fmt.Errorf("its receipt: %w", err)
		}
	}
	err := finishAll(uploads, func(u stagedUpload) error { return s.client.Finish(ctx, u.UploadID) })
	if f, ok := errors.AsType[*commitFailure](err); ok && f.final() {
		advice := "look for those rows in table " + s.name.String()
		if len(uploads) > 1 { // an upload that the service has forgotten may be committed too
			advice += "; --resolve lost loads the whole wave again, so first delete its rows from every partition that has them"
		}
		return false, &inDoubt{fmt.Errorf("%w; %s", err, advice)}
	}
	return err == nil, err
}

// Abort has nothing to do: the service has no such call, and an upload that is never committed expires.
func (*sink) Abort(context.Context) error { return nil }
