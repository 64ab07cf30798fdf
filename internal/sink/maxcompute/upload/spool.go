package upload

import (
	"fmt"
	"os"
	"slices"

	mc "kpipe/internal/maxcompute"
)

const (
	// The spool needs no file for the first part of its limit, up to spoolMemory.
	spoolMemory = 32 << 20
	memoryShare = 64
	// maxExtents bounds the spool's index, which many partitions fill with small pieces.
	maxExtents = 1 << 19
)

// A spool keeps packed rows until they are committed, so that a block can be
// sent again, to the same upload or to a new one. One goroutine adds to it,
// while any may read what it has handed out.
type spool struct {
	limit            int64
	file             *os.File
	inMemory, onDisk int64
	extents          int
}

// An extent is one piece in the spool: its bytes, or their place in the file.
type extent struct {
	data    []byte
	offset  int64
	size    int
	columns *mc.Table
}

func (s *spool) add(packed []byte, columns *mc.Table) (extent, error) {
	s.extents++
	if s.inMemory+int64(len(packed)) <= min(spoolMemory, s.limit/memoryShare) {
		s.inMemory += int64(len(packed))
		return extent{data: slices.Clone(packed), columns: columns}, nil
	}
	if s.file == nil {
		file, err := os.CreateTemp("", "kmc-sink-")
		if err != nil {
			return extent{}, spoolError(err)
		}
		// Without a name the file goes with the process, however that ends.
		if err := os.Remove(file.Name()); err != nil {
			return extent{}, spoolError(err)
		}
		s.file = file
	}
	e := extent{offset: s.onDisk, size: len(packed), columns: columns}
	s.onDisk += int64(len(packed))
	_, err := s.file.WriteAt(packed, e.offset)
	return e, spoolError(err)
}

// full reports whether the spool would reach its limit with so many more bytes.
func (s *spool) full(more int) bool {
	return s.inMemory+s.onDisk+int64(more) >= s.limit || s.extents >= maxExtents
}

// block reads a block back. It may be used until the next reset.
func (s *spool) block(b *block) mc.Block {
	return mc.Block{Trailer: b.trailer, Chunks: func(yield func(mc.Chunk, error) bool) {
		var buffer []byte
		for _, e := range b.extents {
			var err error
			if e.data == nil {
				buffer = slices.Grow(buffer[:0], e.size)[:e.size]
				e.data = buffer
				_, err = s.file.ReadAt(buffer, e.offset)
			}
			if !yield(mc.Chunk{Packed: e.data, Columns: e.columns}, spoolError(err)) {
				return
			}
		}
	}}
}

// reset forgets every extent.
func (s *spool) reset() error {
	file := s.file
	*s = spool{limit: s.limit}
	if file == nil {
		return nil
	}
	return spoolError(file.Close())
}

func spoolError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("keeping rows in a temporary file: %w; set TMPDIR or lower --spool-limit", err)
}
