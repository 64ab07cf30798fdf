// Package delivery decides when a sink commits, and keeps the file that lets a killed pipeline
// go on with nothing lost and nothing repeated.
package delivery

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"kpipe/internal/app"
	"kpipe/internal/stream"
)

// formatVersion is that of the files written. Every earlier one must stay readable.
const formatVersion = 1

// maxBytes is the size limit of a file. It has room for a million partitions.
const maxBytes = 64 << 20

// State is the content of a checkpoint file.
type State struct {
	ID          string            `json:"id"` // random; names the Kafka transactions and their receipts
	Source      stream.Source     `json:"source"`
	Destination string            `json:"destination"`
	TopicIDs    map[string]string `json:"topic_ids,omitempty"`
	Run         string            `json:"run"` // the latest run to hold the lock
	Done        Wave              `json:"done"`
	Pending     *Wave             `json:"pending,omitempty"`
	OutFile     *OutFileState     `json:"out_file,omitempty"`
}

// latest returns the last wave that is, or may be, committed.
func (s *State) latest() *Wave { return cmp.Or(s.Pending, &s.Done) }

// A Wave is one commit.
type Wave struct {
	Number  int64          `json:"wave"` // counts the commits of the file's whole life
	Offsets stream.Offsets `json:"offsets"`
	Receipt Receipt        `json:"receipt,omitempty"`
}

func (w *Wave) checksum() string {
	text, _ := json.Marshal(w) // the state that holds it is saved or was loaded as JSON
	return checksum(text)
}

// A Receipt is JSON by which a destination can later tell what became of a wave.
type Receipt = json.RawMessage

type envelope struct {
	Format   int             `json:"format"`
	Checksum string          `json:"checksum"`
	State    json.RawMessage `json:"state"`
}

// checksum ignores white space, so that a file survives a trip through an editor or git.
func checksum(state []byte) string {
	var compact bytes.Buffer
	_ = json.Compact(&compact, state) // anything else than JSON gives a sum that matches nothing
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE(compact.Bytes()))
}

// Load reads a checkpoint file. It returns nil if there is none.
func Load(path string) (*State, error) {
	if err := requireRegular(path); err != nil {
		return nil, err
	}
	text, err := read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, stream.Usage.Errorf("checkpoint: %w", err)
	}
	var e envelope
	var state State
	err = json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &e)
	switch {
	case err != nil:
	case e.Format > formatVersion:
		return nil, stream.Usage.Errorf("checkpoint %s has format %d, from a newer kpipe; this one reads up to %d", path, e.Format, formatVersion)
	case e.Format < 1 || e.Checksum != checksum(e.State):
		err = errors.New("its checksum does not match")
	default:
		err = json.Unmarshal(e.State, &state)
	}
	if err != nil {
		return nil, stream.Usage.Errorf("checkpoint %s is damaged (%w); put back a copy only if it was made after the last run, "+
			"since an older one would repeat rows, or else remove it and empty the destination to load everything again", path, err)
	}
	return &state, nil
}

func read(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > maxBytes {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB; is it another kind of file?", path, maxBytes>>20)
	}
	return io.ReadAll(io.LimitReader(f, maxBytes))
}

// requireRegular refuses a folder, a device, and a named pipe, which would block whoever opens it.
func requireRegular(path string) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return stream.Usage.Errorf("checkpoint: %s is not a regular file", path)
	}
	return nil
}

// requireOwnNames refuses a checkpoint that a save would split in two, or whose save would destroy another file.
func requireOwnNames(path string) error {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Sys().(*syscall.Stat_t).Nlink > 1 {
		return stream.Usage.Errorf("checkpoint %s has another hard link, which would keep the old state and repeat rows; "+
			"remove the other name, or make it a symbolic link", path)
	}
	temporary := app.RealPath(path) + app.NewSuffix
	info, err := os.Lstat(temporary)
	if err != nil {
		return nil // there is none, or the save will say what is wrong
	}
	_, lockErr := os.Lstat(temporary + app.LockSuffix)
	if info.Mode().IsRegular() && info.Sys().(*syscall.Stat_t).Nlink == 1 && lockErr != nil && isHalfSaved(temporary) {
		return nil
	}
	return stream.Usage.Errorf("checkpoint %s is saved by way of %s, and another file has that name; rename one of them", path, temporary)
}

// isHalfSaved reports whether a file is what a kill, or a power cut, in the middle of a save leaves.
func isHalfSaved(path string) bool {
	text, err := read(path)
	text = bytes.TrimRight(text, "\x00")
	n := min(len(text), len(app.CheckpointPrefix))
	return err == nil && string(text[:n]) == app.CheckpointPrefix[:n]
}

// Save replaces the file atomically and durably. Only the holder of the lock may call it, which is
// why one temporary name will do and a kill leaves no litter to pile up.
func (s *State) Save(path string) error {
	state, err := json.Marshal(s)
	if err != nil {
		return err
	}
	text, err := json.MarshalIndent(envelope{formatVersion, checksum(state), state}, "", "  ")
	if len(text) >= maxBytes {
		err = fmt.Errorf("it would be larger than the limit of %d MiB", maxBytes>>20)
	}
	if err == nil {
		err = replace(app.RealPath(path), append(text, '\n'))
	}
	if err != nil {
		return fmt.Errorf("saving checkpoint %s: %w", path, err)
	}
	return nil
}

func replace(path string, text []byte) error {
	f, err := os.Create(path + app.NewSuffix)
	if err != nil {
		return err
	}
	_, err = f.Write(text)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(f.Name(), path); err != nil {
		return err
	}
	return syncDir(path)
}

// syncDir makes a file's name durable.
func syncDir(path string) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// admit refuses a run that is not this file's job.
func (s *State) admit(path string, opening *stream.Mark, destination string) error {
	was, now := s.Source, opening.Source
	if sameDestination(s.Destination, destination) {
		destination = s.Destination
	}
	for _, part := range [][3]string{
		{"source cluster", was.Cluster, now.Cluster},
		{"topics", was.Topics, now.Topics},
		{"partitions", was.Partitions, now.Partitions},
		{"shard", was.Shard, now.Shard},
		{"start", was.Start, now.Start},
		{"destination", s.Destination, destination},
	} {
		if part[1] != part[2] {
			return stream.Usage.Errorf("checkpoint %s belongs to another job: it was made with %s %q, and this run has %q; "+
				"give this job a file of its own, with which it loads everything from its start", path, part[0], part[1], part[2])
		}
	}
	for topic, id := range s.TopicIDs {
		switch current, exists := opening.TopicIDs[topic]; {
		case !exists:
			return fmt.Errorf("checkpoint %s points into topic %s, which has been deleted", path, topic)
		case id != "" && current != "" && id != current:
			return fmt.Errorf("checkpoint %s points into topic %s, which has been deleted and created anew: its offsets mean nothing there", path, topic)
		}
	}
	return nil
}
