// Package checkpoint decides when a sink commits, and keeps the file that lets a killed pipeline
// go on with nothing lost and nothing repeated.
package checkpoint

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"

	"kpipe/internal/stream"
)

// formatVersion is that of the files written. Every earlier one must stay readable.
const formatVersion = 1

// State is the content of a checkpoint file.
type State struct {
	ID          string            `json:"id"` // random; names the Kafka transactions and their receipts
	Source      stream.Source     `json:"source"`
	Destination string            `json:"destination"`
	TopicIDs    map[string]string `json:"topic_ids,omitempty"`
	Run         string            `json:"run"` // the latest run to hold the lock
	Done        Wave              `json:"done"`
	Pending     *Wave             `json:"pending,omitempty"`
}

// A Wave is one commit.
type Wave struct {
	Number  int64          `json:"wave"` // counts the commits of the file's whole life
	Offsets stream.Offsets `json:"offsets"`
	Receipt Receipt        `json:"receipt,omitempty"`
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
	text, err := os.ReadFile(path)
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
		return nil, stream.Usage.Errorf("checkpoint %s is damaged (%w); restore it, or remove it to load everything again", path, err)
	}
	return &state, nil
}

// Save replaces the file atomically and durably. Only the holder of the lock may call it, which is
// why one temporary name will do and a kill leaves no litter to pile up.
func (s *State) Save(path string) error {
	state, err := json.Marshal(s)
	if err != nil {
		return err
	}
	text, err := json.MarshalIndent(envelope{formatVersion, checksum(state), state}, "", "  ")
	if err == nil {
		err = replace(path, append(text, '\n'))
	}
	if err != nil {
		return fmt.Errorf("saving checkpoint %s: %w", path, err)
	}
	return nil
}

func replace(path string, text []byte) error {
	f, err := os.Create(path + ".new")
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
	return SyncDir(path)
}

// SyncDir makes a file's name durable.
func SyncDir(path string) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// admit refuses a run that is not this file's job.
func (s *State) admit(path string, opening *stream.Mark, destination string) error {
	was, now := s.Source, opening.Source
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
				"give this job a file of its own, or remove that one to load everything again", path, part[0], part[1], part[2])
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
