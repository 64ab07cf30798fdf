package schema

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"kpipe/internal/stream"
)

const (
	maxCached = 4096
	// missLifetime lets a long run find a schema that reached this registry later than its messages.
	missLifetime = time.Minute
)

// A Cache keeps what was made from each schema id, and is safe for concurrent use. A hit takes no lock.
type Cache[V any] struct {
	load func(id uint32) (V, error)
	hits atomic.Pointer[map[uint32]V]

	mu      sync.Mutex
	misses  map[uint32]miss
	stopped error // kept, so that every worker does not wait out the same outage
}

type miss struct {
	err error
	at  time.Time
}

// NewCache returns a cache that calls load, one call at a time, for an id that it lacks.
func NewCache[V any](load func(id uint32) (V, error)) *Cache[V] {
	c := &Cache[V]{load: load, misses: map[uint32]miss{}}
	c.hits.Store(&map[uint32]V{})
	return c
}

// Get returns what load returned for this id.
func (c *Cache[V]) Get(id uint32) (V, error) {
	if v, ok := (*c.hits.Load())[id]; ok {
		return v, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	hits := *c.hits.Load()
	v, ok := hits[id]
	if ok {
		return v, nil
	}
	if m, ok := c.misses[id]; ok && time.Since(m.at) < missLifetime {
		return v, m.err
	}
	if c.stopped != nil {
		return v, c.stopped
	}
	v, err := c.load(id)
	if _, stops := stream.KindOf(err); stops {
		c.stopped = err
	} else if err != nil {
		put(c.misses, id, miss{err, time.Now()})
	} else {
		grown := maps.Clone(hits)
		put(grown, id, v)
		c.hits.Store(&grown)
	}
	return v, err
}

// put makes room in a full map by dropping any one entry.
func put[V any](m map[uint32]V, id uint32, v V) {
	for old := range m {
		if len(m) < maxCached {
			break
		}
		delete(m, old)
	}
	m[id] = v
}
