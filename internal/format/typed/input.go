package typed

import (
	"errors"
	"strconv"
	"time"

	"kpipe/internal/column"
	"kpipe/internal/stream"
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
	members []stream.Member
	values  [][]byte
}

// Reset lets the input reuse its memory.
func (in *Input) Reset() {
	in.Arena.Reset()
	in.members, in.values = in.members[:0], in.values[:0]
}

// Members returns the members of an object, or of a string that holds one, as CloseObject writes.
func (in *Input) Members(value []byte) (members []stream.Member, err error) {
	if value[0] == '"' {
		if value, err = in.Text(value); err != nil {
			return nil, err
		}
	} else if stream.IsBase64(value) {
		return nil, errObject
	}
	start := len(in.members)
	if in.members, err = stream.Members(in.members, value); err != nil {
		return nil, errObject
	}
	return stream.Distinct(in.members[start:]), nil
}

// Elements returns the elements of an array.
func (in *Input) Elements(value []byte) (elements [][]byte, err error) {
	start := len(in.values)
	if in.values, err = stream.Elements(in.values, value); err != nil {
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
			if next, known = n.index[string(m.Name)]; !known {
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
func Bare(value []byte) []byte {
	if value[0] == '"' {
		return value[1 : len(value)-1]
	}
	return value
}

// Int reads a whole number that fits so many bits.
func Int(value []byte, bits int) (int64, error) { return column.ParseInt(Bare(value), bits) }

// Uint reads a whole number that fits so many bits with no sign.
func Uint(value []byte, bits int) (uint64, error) {
	n, err := Int(value, min(bits+1, 64))
	if bits == 64 && errors.Is(err, column.ErrRange) {
		number, _ := column.ParseNumber(Bare(value))
		var room [24]byte
		digits, _ := number.AppendFixed(room[:0], 20, 0)
		if large, err := strconv.ParseUint(string(digits), 10, 64); err == nil {
			return large, nil
		}
	}
	if n < 0 {
		return 0, column.ErrRange
	}
	return uint64(n), err
}

// Float reads a float of 32 or 64 bits. The text must be that float, to as many digits as it has.
func Float(value []byte, bits int) (float64, error) {
	text := Bare(value)
	f, err := column.ParseFloat(text, bits)
	if err == nil && !column.KeepsDigits(text, f, bits) {
		return 0, errDigits
	}
	return f, err
}

// Instant reads a time as a column of type timestamp does, in UTC unless it has a zone.
func (in *Input) Instant(value []byte) (time.Time, error) {
	if value[0] != '"' {
		return column.ParseEpoch(value)
	}
	text, err := in.Text(value)
	if err != nil {
		return time.Time{}, err
	}
	return column.ParseTimestamp(text, time.UTC)
}

// Day reads a date, which may come with a time only if that is midnight.
func (in *Input) Day(value []byte) (time.Time, error) {
	t, err := in.Instant(value)
	if t = t.UTC(); err == nil && (t.Unix()%SecondsPerDay != 0 || t.Nanosecond() != 0) {
		err = errors.New("the time of day would be lost")
	}
	return t, err
}
