// Package ranges is the arithmetic of positions, times and offset ranges. It does no I/O.
package ranges

import (
	"fmt"
	"strconv"
	"strings"
)

// A Kind is a way to name a place in a partition.
type Kind int

// The kinds of position, and how each is written.
const (
	Unset     Kind = iota
	Beginning      // beginning
	End            // end
	Committed      // committed
	Offset         // 120
	Last           // -10: that many offsets before the end
	Time           // @1555372800000: the first record stamped at or after it
)

// A Position is a place in a partition, not yet looked up.
type Position struct {
	Kind Kind
	N    int64
}

// A Target is what one entry of a list applies to: a topic, a partition number or both.
type Target struct {
	Topic     string // empty for every topic
	Partition int32  // Every for every partition
}

// Every is the Partition of a Target that names none.
const Every = -1

// Positions gives each partition its position.
type Positions map[Target]Position

// All returns the same position for every partition.
func All(p Position) Positions { return Positions{{Partition: Every}: p} }

// ParsePositions reads a list such as "beginning,0=120,orders=end,orders:1=-5".
func ParsePositions(entries []string) (Positions, error) {
	list := Positions{}
	for _, entry := range entries {
		target, text := Target{Partition: Every}, entry
		if name, rest, found := strings.Cut(entry, "="); found {
			var err error
			if target, err = parseTarget(strings.TrimSpace(name)); err != nil {
				return nil, err
			}
			text = strings.TrimSpace(rest)
		}
		position, err := parsePosition(text)
		if err != nil {
			return nil, err
		}
		if _, twice := list[target]; twice {
			return nil, fmt.Errorf("%q is a second position for the same partitions", entry)
		}
		list[target] = position
	}
	return list, nil
}

func parseTarget(text string) (Target, error) {
	topic, number, both := strings.Cut(text, ":")
	if !both {
		topic, number = "", text
	}
	partition, err := strconv.ParseUint(number, 10, 31)
	switch {
	case err == nil:
		return Target{topic, int32(partition)}, nil
	case !both && text != "":
		return Target{text, Every}, nil
	}
	return Target{}, fmt.Errorf("%q is not PARTITION, TOPIC or TOPIC:PARTITION", text)
}

func parsePosition(text string) (Position, error) {
	kind, number := Offset, text
	switch {
	case text == "beginning":
		return Position{Kind: Beginning}, nil
	case text == "end":
		return Position{Kind: End}, nil
	case text == "committed":
		return Position{Kind: Committed}, nil
	case strings.HasPrefix(text, "-"):
		kind, number = Last, text[1:]
	case strings.HasPrefix(text, "@"):
		kind, number = Time, text[1:]
	}
	n, err := strconv.ParseUint(number, 10, 63)
	if err != nil {
		return Position{}, fmt.Errorf("%q is not beginning, end, committed, an offset, -N or @MILLISECONDS", text)
	}
	return Position{kind, int64(n)}, nil
}

// For returns the position of the most specific entry that covers a partition, and whether that
// entry names the partition by number.
func (ps Positions) For(topic string, partition int32) (p Position, named bool) {
	for _, target := range []Target{{topic, partition}, {"", partition}, {topic, Every}, {"", Every}} {
		if p, ok := ps[target]; ok {
			return p, target.Partition != Every
		}
	}
	return Position{}, false
}

// Has reports whether some entry is of this kind.
func (ps Positions) Has(kind Kind) bool {
	for _, p := range ps {
		if p.Kind == kind {
			return true
		}
	}
	return false
}

// Covers reports whether the target includes a partition.
func (t Target) Covers(topic string, partition int32) bool {
	return (t.Topic == "" || t.Topic == topic) && (t.Partition == Every || t.Partition == partition)
}

func (t Target) String() string {
	switch {
	case t.Topic == "":
		return fmt.Sprintf("partition %d", t.Partition)
	case t.Partition == Every:
		return "topic " + t.Topic
	}
	return fmt.Sprintf("topic %s partition %d", t.Topic, t.Partition)
}
