package column

import "sync/atomic"

// A Sighting remembers whether any worker has met something, such as a column that may be misspelled.
type Sighting struct{ seen atomic.Bool }

// Note writes only once, so that the cores that read it keep their copies.
func (s *Sighting) Note() {
	if !s.seen.Load() {
		s.seen.Store(true)
	}
}

// Seen reports whether Note was ever called.
func (s *Sighting) Seen() bool { return s.seen.Load() }
