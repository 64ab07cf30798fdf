package kafkasink

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"kpipe/internal/stream"
	"kpipe/internal/testenv"
)

func TestBatchSizeIsThatOnTheWire(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		part := rapid.SliceOfN(rapid.Byte(), 0, 200)
		r := stream.Record{Key: part.Draw(t, "key"), Value: part.Draw(t, "value")}
		if len(r.Key) == 1 {
			r.Key = nil
		}
		for range rapid.IntRange(0, 3).Draw(t, "headers") {
			r.Headers = append(r.Headers, stream.Header{Key: part.Draw(t, "name"), Value: part.Draw(t, "header")})
		}
		wire := kmsg.Record{Key: r.Key, Value: r.Value}
		for _, h := range r.Headers {
			wire.Headers = append(wire.Headers, kmsg.Header{Key: string(h.Key), Value: h.Value})
		}
		wire.Length = int32(len(wire.AppendTo(nil)) - 1)
		if got, want := batchSize(&r), len((&kmsg.RecordBatch{Records: wire.AppendTo(nil)}).AppendTo(nil)); got != want {
			t.Fatalf("size %d, want %d", got, want)
		}
	})
}
