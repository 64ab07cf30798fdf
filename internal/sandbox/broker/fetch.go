package broker

import (
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// When a response reaches a fetch's total limit, kfake leaves out the list of aborted transactions,
// and the client takes their records for committed ones. So once any transaction has written,
// read_committed fetches keep only their limits for each partition.

// unsafeFetch returns the request if it is a fetch that could show aborted records.
func (b *Broker) unsafeFetch(request kmsg.Request) *kmsg.FetchRequest {
	if fetch, ok := request.(*kmsg.FetchRequest); ok && fetch.IsolationLevel == 1 && fetch.MaxBytes != math.MaxInt32 && b.transacted.Load() {
		return fetch
	}
	return nil
}

// liftLimit also rewrites the request's bytes, whose size stays the same.
func liftLimit(fetch *kmsg.FetchRequest, body []byte) {
	fetch.MaxBytes = math.MaxInt32
	copy(body, fetch.AppendTo(nil))
}

// correctFetch empties the answer to an unsafe fetch, which began to wait before the first transaction.
// The client asks again.
func correctFetch(response *kmsg.FetchResponse, unsafe bool) {
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			partition := &topic.Partitions[i]
			if unsafe {
				partition.RecordBatches = []byte{}
			}
			correctChecksums(partition.RecordBatches)
		}
	}
}
