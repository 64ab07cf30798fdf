// Package delivery decides when a sink commits, and keeps the checkpoint that lets a killed pipeline
// go on with nothing lost and nothing repeated.
package delivery

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"

	"kpipe/internal/stream"
)

// formatVersion is that of the states written. Every earlier one must stay readable.
const formatVersion = 1

// State is the content of a checkpoint.
type State struct {
	ID          string            `json:"id"` // random; names the Kafka transactions and their receipts
	Source      stream.Source     `json:"source"`
	Destination string            `json:"destination"`
	TopicIDs    map[string]string `json:"topic_ids,omitempty"`
	Run         string            `json:"run"` // the latest run to acquire the store
	Done        Wave              `json:"done"`
	Pending     *Wave             `json:"pending,omitempty"`
	OutFile     *OutFileState     `json:"out_file,omitempty"`
}

// Latest returns the last wave that is, or may be, committed.
func (s *State) Latest() *Wave { return cmp.Or(s.Pending, &s.Done) }

// OutFileState is what a checkpoint knows of its --out-file, beside the length in the latest receipt.
type OutFileState struct {
	Checksum string `json:"checksum"`         // CRC-32 of the 64 KiB before that length
	Closed   bool   `json:"closed,omitempty"` // the last run wrote nothing past it
}

// A Wave is one commit.
type Wave struct {
	Number  int64          `json:"wave"` // counts the commits of the checkpoint's whole life
	Offsets stream.Offsets `json:"offsets"`
	Receipt Receipt        `json:"receipt,omitempty"`
}

// Checksum tells waves with one number apart.
func (w *Wave) Checksum() string {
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

// Encode returns the state as every store keeps it.
func (s *State) Encode() ([]byte, error) {
	state, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	text, err := json.MarshalIndent(envelope{formatVersion, checksum(state), state}, "", "  ")
	return append(text, '\n'), err
}

// Decode reads what Encode wrote, in this release or an earlier one. The name is for messages.
func Decode(name string, text []byte) (*State, error) {
	var e envelope
	var state State
	err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &e)
	switch {
	case err != nil:
	case e.Format > formatVersion:
		return nil, stream.Usage.Errorf("checkpoint %s has format %d, from a newer kpipe; this one reads up to %d", name, e.Format, formatVersion)
	case e.Format < 1 || e.Checksum != checksum(e.State):
		err = errors.New("its checksum does not match")
	default:
		err = json.Unmarshal(e.State, &state)
	}
	if err != nil {
		return nil, stream.Usage.Errorf("checkpoint %s is damaged (%w); put back a copy only if it was made after the last run, "+
			"since an older one would repeat rows, or else, if the source still has every record, remove it and empty the destination to load everything again", name, err)
	}
	return &state, nil
}

// checkJob refuses a run that is not this checkpoint's job.
func (s *State) checkJob(store Store, opening *stream.Mark, destination string) error {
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
				"give this job a file of its own, with which it loads everything from its start", store, part[0], part[1], part[2])
		}
	}
	for topic, id := range s.TopicIDs {
		current, exists := opening.TopicIDs[topic]
		switch {
		case !exists:
			return fmt.Errorf("checkpoint %s points into topic %s, which has been deleted", store, topic)
		case id != "" && current != "" && id != current:
			return fmt.Errorf("checkpoint %s points into topic %s, which has been deleted and created anew: its offsets mean nothing there", store, topic)
		}
	}
	return nil
}
