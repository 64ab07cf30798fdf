package app

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"kpipe/internal/stream"
)

// Stats counts what a run did. Add to a counter once a batch rather than once a row.
type Stats struct {
	Read    atomic.Int64 // rows or records taken in
	Written atomic.Int64 // rows written to stdout, or made durable by a sink
	Dirty   atomic.Int64

	started time.Time
	file    *os.File

	mu     sync.Mutex
	others map[string]*atomic.Int64
}

func newStats() *Stats { return &Stats{started: time.Now(), others: map[string]*atomic.Int64{}} }

// Counter returns the counter with this snake_case name, which it adds to the summary.
func (s *Stats) Counter(name string) *atomic.Int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.others[name] == nil {
		s.others[name] = new(atomic.Int64)
	}
	return s.others[name]
}

func (s *Stats) counts() map[string]int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	counts := map[string]int64{}
	for name, n := range s.others {
		counts[name] = n.Load()
	}
	return counts
}

// open creates the file before the work starts, so that a wrong path costs nothing.
func (s *Stats) open(path string) (err error) {
	if path != "" {
		if s.file, err = os.Create(path); err != nil {
			return stream.Usage.Errorf("--stats: %w", err)
		}
	}
	return nil
}

func (s *Stats) summary() string {
	parts := []string{fmt.Sprintf("%d read, %d written", s.Read.Load(), s.Written.Load())}
	counts := s.counts()
	counts["dirty"] = s.Dirty.Load()
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		if counts[name] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[name], strings.ReplaceAll(name, "_", " ")))
		}
	}
	return fmt.Sprintf("%s in %v", strings.Join(parts, ", "), time.Since(s.started).Round(time.Millisecond))
}

func (s *Stats) write(program string, code int, failure error) error {
	if s.file == nil {
		return nil
	}
	report := struct {
		Program  string           `json:"program"`
		ExitCode int              `json:"exit_code"`
		Error    string           `json:"error,omitempty"`
		Read     int64            `json:"read"`
		Written  int64            `json:"written"`
		Dirty    int64            `json:"dirty"`
		Counts   map[string]int64 `json:"counts"`
		Seconds  float64          `json:"seconds"`
	}{program, code, "", s.Read.Load(), s.Written.Load(), s.Dirty.Load(), s.counts(), time.Since(s.started).Round(time.Millisecond).Seconds()}
	if failure != nil {
		report.Error = failure.Error()
	}
	return errors.Join(json.NewEncoder(s.file).Encode(report), s.file.Close())
}
