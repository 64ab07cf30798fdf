package franz

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kpipe/internal/kafka"
)

// Most searches end in their first batch, so fetches start small and grow.
var firstSearchLimits = fetchLimits{32 << 10, 16 << 20}

const (
	mostSearchBytes = 8 << 20   // of one partition in one fetch
	mostSiftedBytes = 256 << 10 // to decode at once, since compressed batches grow fiftyfold
)

// Search implements kafka.Admin.
func (a *Admin) Search(ctx context.Context, from, to kafka.Offsets, millis int64) (map[kafka.Partition]kafka.Boundary, error) {
	s := &search{admin: a, millis: millis, to: to, left: kafka.Offsets{}, results: map[kafka.Partition]kafka.Boundary{}}
	for p, offset := range from {
		s.note(p, kafka.Boundary{Offset: offset})
	}
	for limits := firstSearchLimits; len(s.left) > 0; limits.partition = min(4*limits.partition, mostSearchBytes) {
		if err := a.retry(ctx, func(ctx context.Context) error { return s.fetch(ctx, limits) }); err != nil {
			return nil, fmt.Errorf("searching for a time: %w", err)
		}
	}
	return s.results, nil
}

type search struct {
	admin   *Admin
	millis  int64
	to      kafka.Offsets
	left    kafka.Offsets // the partitions that are still being searched
	results map[kafka.Partition]kafka.Boundary
}

func (s *search) note(p kafka.Partition, b kafka.Boundary) {
	s.results[p], s.left[p] = b, b.Offset
	if b.Found || b.Offset >= s.to[p] {
		delete(s.left, p)
	}
}

// fetch makes one round of fetches. One that gets nowhere, as from a new leader that lags, is to be retried.
func (s *search) fetch(ctx context.Context, limits fetchLimits) error {
	before := maps.Clone(s.left)
	var expired []kafka.Partition
	err := s.admin.fetchOnce(ctx, before, limits, func(r reply) error {
		err := s.examine(r)
		if errors.Is(err, kerr.OffsetOutOfRange) {
			expired = append(expired, r.partition)
			return nil
		}
		return readError(r.partition, err)
	})
	if err != nil {
		return err
	}
	starts, err := s.admin.Starts(ctx, expired) // retention has overtaken the search
	for p, start := range starts {
		s.note(p, kafka.Boundary{Offset: max(start, before[p])})
	}
	if err == nil && maps.Equal(before, s.left) {
		return fmt.Errorf("%s: %w", before.Partitions()[0], kerr.OffsetNotAvailable)
	}
	return err
}

func (s *search) examine(r reply) error {
	p := r.partition
	sifted := sift(r.RecordBatches, s.millis)
	r.RecordBatches = sifted.kept
	got, next := s.admin.decode(r, nil)
	if got.Err != nil {
		return got.Err
	}
	b := kafka.Boundary{Offset: min(max(next, sifted.next), s.to[p])}
	for _, record := range got.Records {
		if record.Offset >= s.to[p] {
			break
		}
		if millis := timestampOf(record); millis >= s.millis {
			b.Offset, b.Timestamp, b.Found = record.Offset, millis, true
			break
		}
	}
	s.note(p, b)
	return nil
}

// sifted is the start of a fetched log, without the batches whose headers show them to be too old.
type sifted struct {
	kept []byte
	next int64 // the offset after the last batch that was looked at
}

// sift keeps every transaction marker, since decoding needs them to tell aborted records.
func sift(log []byte, millis int64) (s sifted) {
	const lengthAt, lengthEnd, magicAt, controlFlag = 8, 12, 16, 0x20
	for candidates := 0; len(log) > magicAt && candidates < mostSiftedBytes; {
		size := lengthEnd + int64(binary.BigEndian.Uint32(log[lengthAt:]))
		if size > int64(len(log)) {
			break // a fetch may end in half a batch
		}
		var batch kmsg.RecordBatch
		if log[magicAt] != 2 || batch.ReadFrom(log[:size]) != nil { // an older format, or damage for the decoder to report
			s.kept = slices.Concat(s.kept, log)
			break
		}
		switch {
		case batch.Attributes&controlFlag != 0:
			s.kept = append(s.kept, log[:size]...)
		case batch.MaxTimestamp >= millis:
			s.kept = append(s.kept, log[:size]...)
			candidates += int(size)
		}
		s.next, log = batch.FirstOffset+int64(batch.LastOffsetDelta)+1, log[size:]
	}
	return s
}
