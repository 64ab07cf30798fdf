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

	"kpipe/internal/app"
	"kpipe/internal/delivery"
	mc "kpipe/internal/maxcompute"
	"kpipe/internal/sink/maxcompute/encode"
	"kpipe/internal/sink/maxcompute/upload"
	"kpipe/internal/stream"
)

const (
	// A new table's types are inferred from this much of the input, or from all before the first commit.
	sampleRows  = 10_000
	sampleBytes = 16 << 20
)

// sink is the table as a destination of the commit loop.
type sink struct {
	*Options
	env      *app.Env
	client   *mc.Client
	target   *target
	uploader *upload.Uploader
	mu       sync.Mutex // keeps the descriptors' timer apart from the commit loop

	waiting      deferredRows // for the table to be created or to grow
	waitingBytes int
	staged       []upload.Staged
	ignored      int64 // values left out
	keyless      int64 // rows for a NULL partition
	warnedOfEnum bool
}

var _ delivery.Sink[*output] = (*sink)(nil)

func (s *sink) Name() string { return "maxcompute:" + strings.ToLower(s.Service.Table.String()) }

func (s *sink) Open(ctx context.Context, _ delivery.Session) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.target.open(ctx)
}

func (s *sink) Write(ctx context.Context, out *output) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.send(ctx, &out.encoded); err != nil {
		return err
	}
	for _, row := range out.deferred {
		s.waiting = append(s.waiting, deferredRow{slices.Clone(row.text), row.line})
		s.waitingBytes += len(row.text)
	}
	if s.target.table != nil || s.Shape.Protobuf != nil || len(s.waiting) >= sampleRows || s.waitingBytes >= sampleBytes {
		return s.writeWaiting(ctx)
	}
	return nil
}

func (s *sink) send(ctx context.Context, batch *encode.Batch) error {
	if len(batch.Rows) == 0 {
		return nil
	}
	s.ignored += batch.Ignored
	if batch.UnknownEnum != "" && !s.warnedOfEnum && !s.Encoding.IgnoreUnknown {
		s.warnedOfEnum = true
		s.env.Warnf("%s; such values are stored as their numbers", batch.UnknownEnum)
	}
	if s.DryRun {
		return nil
	}
	return s.uploader.Add(ctx, s.target.table, batch)
}

// writeWaiting makes the table fit the waiting rows, as far as it may, and then encodes them.
func (s *sink) writeWaiting(ctx context.Context) error {
	rows := s.waiting
	s.waiting, s.waitingBytes = nil, 0
	if len(rows) == 0 {
		return nil
	}
	if err := s.target.fit(ctx, rows); err != nil {
		return err
	}
	var batch encode.Batch
	add := s.target.whyNoTable
	if plan := s.target.plan.Load(); plan != nil {
		e := encode.NewEncoder(plan)
		e.Final, e.Now = true, time.Now()
		add = func(row *stream.Row) error { return e.Encode(row, &batch) }
	}
	for row := range rows.parsed {
		if cause := add(row); cause != nil {
			if err := s.env.Reject(row.Dirty(cause)); err != nil {
				return err
			}
		}
	}
	return s.send(ctx, &batch)
}

// Stage uploads what is left. The receipt lists the uploads, which is all that is needed to finish them.
func (s *sink) Stage(ctx context.Context, _ int64) (delivery.Receipt, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := errors.Join(s.writeWaiting(ctx), s.env.SyncRejects()); err != nil || s.DryRun {
		return nil, err
	}
	if !s.uploader.IsEmpty() {
		// If another writer has grown the table, uploads begun before that are replaced while they still can be.
		if err := s.target.reread(ctx); err != nil {
			return nil, err
		}
	}
	if s.Upload.Overwrite {
		if err := s.replaceEmpty(); err != nil {
			return nil, err
		}
	}
	var err error
	s.staged, err = s.uploader.Stage(ctx, s.target.table)
	if err != nil || len(s.staged) == 0 {
		return nil, err
	}
	if s.Delivery.Atomic && s.env.Interrupted() { // uploading may have taken long
		return nil, app.ErrInterrupted
	}
	return json.Marshal(s.staged)
}

// replaceEmpty gives an upload to each partition that an overwrite names and no row went to.
func (s *sink) replaceEmpty() error {
	const refusal = "there are no rows for %s, and replacing it with nothing takes --allow-empty"
	p := s.target.plan.Load()
	if p == nil { // with no rows to infer its columns from, the table was never created
		if s.AllowEmpty {
			return nil
		}
		return fmt.Errorf(refusal, "table "+s.Service.Table.String())
	}
	for _, partition := range p.Layout.Named {
		if !s.uploader.Has(partition) && !s.AllowEmpty {
			return fmt.Errorf(refusal, upload.PartitionText(partition))
		}
		if err := s.uploader.Include(partition); err != nil {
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
	return upload.CommitAll(uploads, func(u upload.Staged) error {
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
	var uploads []upload.Staged
	if len(pending.Receipt) > 0 {
		if err := json.Unmarshal(pending.Receipt, &uploads); err != nil {
			return false, fmt.Errorf("its receipt: %w", err)
		}
	}
	err := upload.CommitAll(uploads, func(u upload.Staged) error { return s.client.Finish(ctx, u.UploadID) })
	if f, ok := errors.AsType[*upload.CommitError](err); ok && f.Final() {
		advice := "look for those rows in table " + s.Service.Table.String()
		if len(uploads) > 1 { // an upload that the service has forgotten may be committed too
			advice += "; --resolve lost loads the whole wave again, so first delete its rows from every partition that has them"
		}
		return false, &inDoubt{fmt.Errorf("%w; %s", err, advice)}
	}
	return err == nil, err
}

// inDoubt is a delivery.ErrUnknown with the message of its cause.
type inDoubt struct{ error }

func (*inDoubt) Is(target error) bool { return target == delivery.ErrUnknown }

// Abort has nothing to do: the service has no such call, and an upload that is never committed expires.
func (*sink) Abort(context.Context) error { return nil }
