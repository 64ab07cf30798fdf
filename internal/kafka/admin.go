package kafka

import "context"

// A Boundary is where a search for a time ended in a partition.
type Boundary struct {
	Found     bool
	Offset    int64 // of the record that was found, or else where the search stopped
	Timestamp int64 // of the record that was found
}

// Admin looks things up. Each call makes one request a broker, however many partitions it covers.
type Admin interface {
	Catalog

	// Starts returns the lowest offsets that can be fetched.
	Starts(ctx context.Context, partitions []Partition) (Offsets, error)
	// Ends returns the high watermarks, or if stable the starts of the oldest open transactions.
	Ends(ctx context.Context, partitions []Partition, stable bool) (Offsets, error)
	// After returns offsets before which nothing is stamped at or after a time, and leaves out partitions
	// that have nothing so late. The time must not be negative.
	After(ctx context.Context, partitions []Partition, millis int64) (Offsets, error)
	// Search reads between offsets for the first record that a consumer would get and that is stamped
	// at or after a time. It makes as many fetches as that takes.
	Search(ctx context.Context, from, to Offsets, millis int64) (map[Partition]Boundary, error)
	// Peek makes one fetch from each offset without waiting, and hands each result to visit.
	Peek(ctx context.Context, from Offsets, visit func(Fetch)) error
	// CheckRead fails if the login may not fetch from the partitions. Describe on a topic does not imply Read.
	CheckRead(ctx context.Context, partitions []Partition) error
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
