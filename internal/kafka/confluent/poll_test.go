//go:build cgo

package confluent

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"kpipe/internal/kafka"
	"kpipe/internal/kafka/config"
	"kpipe/internal/sandbox/broker"
)

// readNames writes a record for each list of header names, and polls until they are all read or one fails.
func readNames(t *testing.T, offset uintptr, records [][]string) (read [][]string, err error) {
	t.Helper()
	b, err := broker.Start(broker.Options{Topics: []broker.Topic{{Name: "t"}}})
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addrs()...))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	var written []*kgo.Record
	for _, names := range records {
		r := &kgo.Record{Topic: "t"}
		for _, name := range names {
			r.Headers = append(r.Headers, kgo.RecordHeader{Key: name, Value: []byte("value of " + name)})
		}
		written = append(written, r)
	}
	if err := client.ProduceSync(t.Context(), written...).FirstErr(); err != nil {
		t.Fatal(err)
	}
	s := config.Default()
	s.Brokers = b.Addrs()
	c, err := driver{s}.consume(kafka.Offsets{{Topic: "t"}: 0}, 1<<20, offset)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	for end := time.Now().Add(time.Minute); err == nil && len(read) < len(records) && time.Now().Before(end); {
		var fetches []kafka.Fetch
		fetches, err = c.Poll(time.Second)
		for _, f := range fetches {
			for _, r := range f.Records {
				var names []string
				for _, h := range r.Headers {
					names = append(names, string(h.Key))
					if string(h.Value) != "value of "+string(h.Key) {
						t.Errorf("header %q has the value %q", h.Key, h.Value)
					}
				}
				read = append(read, names)
			}
		}
	}
	return read, err
}

var (
	plainNames = [][]string{{"a", "", "a", "\xff", "ab"}, nil, slices.Repeat([]string{"x", "y"}, 100)}
	nulNames   = [][]string{{"a\x00b"}, {"\x00"}, {"a", "a\x00"}, {"a\x00", "a"}, {"b", "a\x00x", "a", "a"}}
)

func TestHeaderNamesKeepTheirNUL(t *testing.T) {
	want := slices.Concat(plainNames, nulNames)
	got, err := readNames(t, nameSizeOffset, want)
	if err != nil || !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %q and error %v, want %q", got, err, want)
	}
}

// A wrong offset is what a librdkafka with another layout amounts to. These two hold the value's address and size.
func TestAnotherLayoutFallsBackAndRefusesToCutAName(t *testing.T) {
	for i, names := range nulNames {
		offset := []uintptr{nameSizeOffset / 2, nameSizeOffset * 3 / 2}[i%2]
		t.Run(fmt.Sprintf("%q", names), func(t *testing.T) {
			t.Parallel()
			got, err := readNames(t, offset, slices.Concat(plainNames, [][]string{names, {"later"}}))
			if !slices.EqualFunc(got, plainNames, slices.Equal) {
				t.Errorf("got %q, want %q", got, plainNames)
			}
			if !errors.Is(err, errCutName) || !strings.Contains(err.Error(), "topic t partition 0 offset 3: ") {
				t.Errorf("got the error %v", err)
			}
		})
	}
}
