package typed

import (
	"errors"
	"time"

	"kpipe/internal/stream"
	"kpipe/internal/value"
)

var (
	errDigits   = errors.New("digits would be lost")
	errObject   = errors.New("expected an object")
	errArray    = errors.New("expected an array")
	errUnknown  = errors.New("the schema has no such field")
	errRepeated = errors.New("it is given twice, under two of its names")
)

// Input reads validated JSON for an encoder. The slices that it returns are valid until Reset.
type Input struct {
	stream.Arena
	times   value.TimeRule
	members []stream.Member
	values  [][]byte
}

// Reset lets the input reuse its memory, for a message whose times follow these settings.
func (in *Input) Reset(times *value.TimeSettings) {
	in.times = times.Rule("", value.TimeFormat{})
	in.Arena.Reset()
	in.members, in.values = in.members[:0], in.values[:0]
}

// Members returns the members of an object, or of a string that holds one, as CloseObject writes.
func (in *Input) Members(raw []byte) (members []stream.Member, err error) {
	if raw[0] == '"' {
		if raw, err = in.Text(raw); err != nil {
			return nil, err
		}
	} else if stream.IsBase64(raw) {
		return nil, errObject
	}
	start := len(in.members)
	if in.members, err = stream.Members(in.members, raw); err != nil {
		return nil, errObject
	}
	return stream.Distinct(in.members[start:]), nil
}

// Elements returns the elements of an array.
func (in *Input) Elements(raw []byte) (elements [][]byte, err error) {
	start := len(in.values)
	if in.values, err = stream.Elements(in.values, raw); err != nil {
		return nil, errArray
	}
	return in.values[start:], nil
}

// Names places the members of an object among a schema's fields.
type Names struct {
	names []string
	index map[string]int
}

// Add declares the next field, which may have other names too.
func (n *Names) Add(name string, others ...string) {
	if n.index == nil {
		n.index = map[string]int{}
	}
	for _, other := range others {
		if _, taken := n.index[other]; !taken {
			n.index[other] = len(n.names)
		}
	}
	n.index[name], n.names = len(n.names), append(n.names, name)
}

// Place returns the value of each field, or nil where members lack it.
func (in *Input) Place(members []stream.Member, n *Names) ([][]byte, error) {
	start := len(in.values)
	in.values = append(in.values, make([][]byte, len(n.names))...)
	values, next := in.values[start:], 0
	for _, m := range members {
		if next == len(n.names) || n.names[next] != string(m.Name) {
			var known bool
			next, known = n.index[string(m.Name)]
			if !known {
				return nil, In(string(m.Name), errUnknown)
			}
		}
		if values[next] != nil {
			return nil, In(string(m.Name), errRepeated)
		}
		values[next] = m.Value
		next++
	}
	return values, nil
}

// Bare returns a value without its quotes, for types whose text has nothing to escape.
func Bare(raw []byte) []byte {
	if raw[0] == '"' {
		return raw[1 : len(raw)-1]
	}
	return raw
}

// Float reads a float of 32 or 64 bits. The text must be that float, to as many digits as it has.
func Float(raw []byte, bits int) (float64, error) {
	text := Bare(raw)
	f, err := value.ParseFloat(text, bits)
	if err == nil && !value.KeepsDigits(text, f, bits) {
		return 0, errDigits
	}
	return f, err
}

// Time reads a time as a column of this kind does: a TimestampTZ as an instant, a Timestamp or a Date as a
// wall clock, and a Time as one on the first day of 1970. A date may come with a time only if that is midnight.
func (in *Input) Time(raw []byte, kind value.Kind) (time.Time, error) {
	text, err := in.Bytes(raw)
	if err != nil {
		return time.Time{}, err
	}
	if kind == value.Time {
		clock, err := value.ParseClock(text)
		return time.Unix(0, int64(clock)).UTC(), err
	}
	m, err := in.times.Read(text, raw[0] != '"' && raw[0] != '{', kind)
	if err != nil {
		return time.Time{}, err
	}
	if kind == value.TimestampTZ {
		return in.times.Instant(m)
	}
	wall := in.times.Wall(m)
	if kind == value.Date && (wall.Unix()%value.SecondsPerDay != 0 || wall.Nanosecond() != 0) {
		return wall, errors.New("the time of day would be lost")
	}
	return wall, nil
}
