package sqlsink

import (
	"bytes"
	"slices"
	"strconv"
	"time"

	"kpipe/internal/value"
)

// A keySet holds the keys of one upsert, which cannot change a row twice. The columns' types are
// unknown, so keys are alike if some type would take them as equal. A false match costs only a new statement.
type keySet struct {
	zone *time.Location
	seen map[string]struct{}
	// The readings of the key in hand. Each of its times has two: a timestamptz heeds its zone, and a timestamp does not.
	readings [][]byte
}

// maxTimes bounds the readings of a key. Its further times are taken as all alike.
const maxTimes = 4

// repeats reports whether a row's key is like one in the set.
func (k *keySet) repeats(r *Row) bool {
	k.readings = append(k.readings[:0], nil)
	times := 0
	for _, name := range r.Table.PrimaryKey {
		text := fold(bytes.Trim(r.cell(name), "' "))
		m, err := value.ParseMoment(text)
		if err != nil {
			k.extend(text, text)
			continue
		}
		times++
		if times <= maxTimes {
			at, _ := m.Instant(k.zone) // of two that daylight saving allows, PostgreSQL takes one too
			k.extend(micros(at), micros(m.AsWritten()))
		}
	}
	return slices.ContainsFunc(k.readings, func(reading []byte) bool {
		_, seen := k.seen[string(reading)]
		return seen
	})
}

// extend adds a column, which may be read in two ways, to every reading.
func (k *keySet) extend(one, other []byte) {
	for i, reading := range k.readings {
		if !bytes.Equal(one, other) {
			k.readings = append(k.readings, slices.Concat(reading, other, []byte{0}))
		}
		k.readings[i] = append(append(reading, one...), 0)
	}
}

// add adds the key that repeats was last asked about.
func (k *keySet) add() {
	for _, reading := range k.readings {
		k.seen[string(reading)] = struct{}{}
	}
}

func micros(at time.Time) []byte {
	return strconv.AppendInt(nil, at.Round(time.Microsecond).UnixMicro(), 10)
}

// fold gives one form to the spellings of a number, a boolean and a UUID, and to the cases of text.
func fold(text []byte) []byte {
	if bytes.ContainsAny(text, ".eE+") || bytes.HasPrefix(text, []byte("0")) || bytes.HasPrefix(text, []byte("-0")) {
		if f, err := strconv.ParseFloat(string(text), 64); err == nil && f < 1e21 && f > -1e21 {
			return strconv.AppendFloat(nil, f+0, 'f', -1, 64) // adding zero makes -0 a 0
		}
	}
	text = bytes.ToLower(text)
	switch string(text) {
	case "true", "t", "yes", "y", "on":
		return []byte("1")
	case "false", "f", "no", "n", "off":
		return []byte("0")
	}
	const uuidDigits = 32
	if len(text) > uuidDigits {
		if bare := bytes.ReplaceAll(bytes.Trim(text, "{}"), []byte("-"), nil); len(bare) == uuidDigits {
			return bare
		}
	}
	return text
}
