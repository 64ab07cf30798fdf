package sqlsink

import (
	"bytes"
	"strconv"
	"time"

	"kpipe/internal/value"
)

// A keySet holds the keys of one upsert, which cannot change a row twice. The columns' types are
// unknown, so keys are alike if some type would take them as equal. A false match costs only a new statement.
type keySet struct {
	zone *time.Location
	seen map[string]struct{}
	// The key of the row in hand: as a timestamptz reads its times, and as a timestamp does, which ignores their zones.
	instant, written []byte
}

// repeats reports whether a row's key is like one in the set.
func (k *keySet) repeats(r *Row) bool {
	k.instant, k.written = k.instant[:0], k.written[:0]
	for _, name := range r.Table.PrimaryKey {
		text := fold(bytes.Trim(r.cell(name), "' "))
		if m, err := value.ParseMoment(text); err == nil {
			at, _ := m.Instant(k.zone) // of two that daylight saving allows, PostgreSQL takes one too
			k.instant, k.written = appendMicros(append(k.instant, 'i'), at), appendMicros(append(k.written, 'w'), m.AsWritten())
		} else {
			k.instant, k.written = append(k.instant, text...), append(k.written, text...)
		}
		k.instant, k.written = append(k.instant, 0), append(k.written, 0)
	}
	_, sameInstant := k.seen[string(k.instant)]
	_, sameWritten := k.seen[string(k.written)]
	return sameInstant || sameWritten
}

// add adds the key that repeats was last asked about.
func (k *keySet) add() {
	k.seen[string(k.instant)] = struct{}{}
	if !bytes.Equal(k.instant, k.written) {
		k.seen[string(k.written)] = struct{}{}
	}
}

func appendMicros(dst []byte, at time.Time) []byte {
	return strconv.AppendInt(dst, at.Round(time.Microsecond).UnixMicro(), 10)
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
