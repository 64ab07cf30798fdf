package column

import "sync/atomic"

// A Presence records whether any row had a column. One that none had is probably misspelled.
// Workers share it.
type Presence struct{ found, missed atomic.Bool }

// Record notes whether one row had the column. It writes only once, to keep the cache line shared.
func (p *Presence) Record(found bool) {
	flag := &p.missed
	if found {
		flag = &p.found
	}
	if !flag.Load() {
		flag.Store(true)
	}
}

// Found reports whether some row had the column.
func (p *Presence) Found() bool { return p.found.Load() }

// AlwaysMissing reports whether some row lacked the column, and none had it.
func (p *Presence) AlwaysMissing() bool { return p.missed.Load() && !p.found.Load() }
