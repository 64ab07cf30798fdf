package kafka

import "context"

// A Stamp is the first offset at or after a time, and that record's own timestamp.
type Stamp struct{ Offset, Timestamp int64 }

// Admin looks things up. Each call makes one request a broker, however many partitions it covers.
type Admin interface {
	Catalog

	// Starts returns the lowest offsets that can be fetched.
	Starts(ctx context.Context, partitions []Partition) (Offsets, error)
	// Ends returns the high watermarks, or if stable the starts of the oldest open transactions.
	Ends(ctx context.Context, partitions []Partition, stable bool) (Offsets, error)
	// After looks a time up. It leaves out partitions that have nothing at or after it.
	After(ctx context.Context, partitions []Partition, millis int64) (map[Partition]Stamp, error)
	// Peek makes one fetch from each offset without waiting, and hands each result to visit.
	Peek(ctx context.Context, from Offsets, visit func(Fetch)) error
	// Expansion samples the logs at some offsets, without retrying. If each of their brokers sends one
	// byte, it says how many bytes of memory the decoded records take. With nothing there it is 0.
	Expansion(ctx context.Context, from Offsets) (float64, error)

	// Committed returns a group's offsets, once no transaction is about to change them. It leaves
	// out partitions that have none.
	Committed(ctx context.Context, group string, partitions []Partition) (Offsets, error)
	// Commit sets a group's offsets from outside it. If it has members, that is ErrGroupActive.
	Commit(ctx context.Context, group string, offsets Offsets) error
	// CheckCommit fails if the login may not commit to the group. It changes nothing.
	CheckCommit(ctx context.Context, group string) error
	// GroupActive reports whether the group has members.
	GroupActive(ctx context.Context, group string) (bool, error)
}
