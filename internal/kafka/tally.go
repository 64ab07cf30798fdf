package kafka

import "sync"

// A Tally is a producer's account of what the brokers answered.
type Tally struct {
	mu      sync.Mutex
	count   int64
	ends    map[string][]int64 // by topic and partition
	failure error
}

// Acknowledge notes that n messages were stored, the last of them at this offset.
func (t *Tally) Acknowledge(p Partition, n, offset int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.count += n
	ends := t.ends[p.Topic]
	if int(p.ID) >= len(ends) {
		if t.ends == nil {
			t.ends = map[string][]int64{}
		}
		ends = append(ends, make([]int64, int(p.ID)+1-len(ends))...)
		t.ends[p.Topic] = ends
	}
	ends[p.ID] = max(ends[p.ID], offset+1)
}

// Fail notes a failure. Only the first is kept: the others mostly follow from it.
func (t *Tally) Fail(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failure == nil {
		t.failure = err
	}
}

// Err returns the first failure.
func (t *Tally) Err() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.failure
}

// Acknowledged implements the Producer method.
func (t *Tally) Acknowledged() (int64, Offsets) {
	t.mu.Lock()
	defer t.mu.Unlock()
	offsets := Offsets{}
	for topic, ends := range t.ends {
		for id, end := range ends {
			if end > 0 {
				offsets[Partition{topic, int32(id)}] = end
			}
		}
	}
	return t.count, offsets
}
