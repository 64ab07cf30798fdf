// Package format turns the bytes of a message into JSON. Its subpackages hold the formats that have
// schemas, and the encoders.
package format

// A Decoder reads one message format. It is safe for concurrent use.
type Decoder interface {
	// AppendJSON appends the message as one valid JSON value without line breaks. Bytes in it take the
	// base64 form. An error makes the record dirty, unless it has a stream.Kind, which ends the run,
	// or is a Skip. The message is never nil.
	//
	// A decoder of change data appends a line for each change row instead.
	AppendJSON(dst, message []byte) ([]byte, error)
}

// A Skip says that a sound message gives no row. It is the name under which such messages are counted.
type Skip string

// The messages that give no row.
const (
	Tombstone  Skip = "tombstones"
	Heartbeat  Skip = "heartbeats" // and other markers, such as those of transactions
	DDL        Skip = "ddl"
	OtherTable Skip = "other_tables"
	Empty      Skip = "empty_messages"
)

func (s Skip) Error() string { return "no row: " + string(s) }
