package encode

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	mc "kpipe/internal/maxcompute"
	"kpipe/internal/table"
	"kpipe/internal/value"
)

// A partitioner names the partition of the row whose cells have just been written. Reading the cells
// back gives one rule for JSON and Protobuf, and a value that agrees with what the table will hold.
type partitioner struct {
	*Options
	layout  *table.Layout
	columns []column

	name  []byte
	names map[string]string // those met so far, so that a row allocates nothing
}

func (p *partitioner) choose(now time.Time) (string, error) {
	if p.allFixed() {
		return p.layout.Named[0], nil
	}
	name := p.name[:0]
	for i := range p.layout.Levels {
		level := &p.layout.Levels[i]
		if i > 0 {
			name = append(name, ',')
		}
		var err error
		if name, err = p.appendValue(append(append(name, level.Name...), '='), level, now); err != nil {
			return "", fmt.Errorf("partition column %s: %w", level.Name, err)
		}
	}
	p.name = name
	partition, ok := p.names[string(name)]
	if !ok {
		partition = string(name)
		if p.layout.Named != nil && !slices.Contains(p.layout.Named, partition) {
			return "", fmt.Errorf("the row belongs in partition %s, which --partition does not name", partition)
		}
		if len(p.names) == mc.MaxPartitions {
			clear(p.names)
		}
		p.names[partition] = partition
	}
	return partition, nil
}

// allFixed reports whether --partition gives every level its value, and the row repeats none of them.
func (p *partitioner) allFixed() bool {
	for i := range p.layout.Levels {
		if level := &p.layout.Levels[i]; level.Fixed == "" || p.columns[level.Slot].cell != nil {
			return false
		}
	}
	return true
}

func (p *partitioner) appendValue(name []byte, level *table.Level, now time.Time) ([]byte, error) {
	c, start := &p.columns[level.Slot], len(name)
	switch {
	case c.cell == nil && level.Fixed != "":
		return append(name, level.Fixed...), nil
	case c.cell == nil:
		name = append(name, mc.NullPartition...)
	case level.Unit != "":
		at, err := p.timeToCut(level, c, now)
		return mc.TimeUnit(level.Unit).AppendPartition(name, at.Unix()), err
	case c.Kind.IsInteger():
		name = strconv.AppendInt(name, c.cell.Int(), 10)
	default:
		name = append(name, c.cell.Bytes()...)
	}
	if level.Fixed != "" && string(name[start:]) != level.Fixed {
		return nil, fmt.Errorf("the row has %.140q, and --partition has %q", name[start:], level.Fixed)
	}
	return name, checkKeyValue(&level.Type, name[start:])
}

// timeToCut returns the wall clock that chooses the partition, as a time in UTC.
func (p *partitioner) timeToCut(level *table.Level, c *column, now time.Time) (at time.Time, err error) {
	var m value.Moment
	switch c.Kind {
	case value.Date, value.Timestamp:
		at = c.cell.Time(&c.Type)
		return at, p.checkAge(at, value.Unix(now.Unix(), 0).Wall(p.Times.Zone()))
	case value.TimestampTZ:
		m = value.Unix(c.cell.Time(&c.Type).Unix(), 0)
	case value.String:
		m, err = c.Read(c.cell.Bytes(), false, value.Timestamp)
	default:
		var digits [20]byte
		m, err = c.Read(strconv.AppendInt(digits[:0], c.cell.Int(), 10), true, value.Timestamp)
	}
	if err != nil {
		return at, err
	}
	// The service's trunc_time cuts an instant in UTC. Our own cut follows --timezone.
	if level.Source == "" {
		at, now = c.Wall(m), value.Unix(now.Unix(), 0).Wall(p.Times.Zone())
	} else if at, err = c.Instant(m); err != nil {
		return at, err
	}
	return at, p.checkAge(at, now)
}

func (p *partitioner) checkAge(at, now time.Time) error {
	switch {
	case !inYears(at.Unix()):
		return errYear
	case p.MaxPast > 0 && at.Before(now.Add(-p.MaxPast)):
		return fmt.Errorf("%s is further back than --max-past", at.Format(time.DateTime))
	case p.MaxFuture > 0 && at.After(now.Add(p.MaxFuture)):
		return fmt.Errorf("%s is further ahead than --max-future", at.Format(time.DateTime))
	}
	return nil
}

// checkKeyValue reports a value that a partition column of type t cannot have.
func checkKeyValue(t *value.Type, text []byte) error {
	if t.Kind.IsInteger() {
		if n, err := strconv.ParseInt(string(text), 10, integerBits(t.Kind)); err != nil || n < mc.MinBigInt {
			return fmt.Errorf("%.140q is not a %s", text, mc.TypeText(t))
		}
	}
	if value.CheckLength(text, t.Length) != nil {
		return fmt.Errorf("%.140q is too long for %s", text, mc.TypeText(t))
	}
	return mc.CheckPartitionValue(text)
}
