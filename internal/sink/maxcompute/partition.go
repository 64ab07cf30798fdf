package mcsink

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	mc "kpipe/internal/maxcompute"
)

// partition returns the partition of the row whose cells have just been
// written. Reading the cells back gives one rule for JSON and Protobuf, and a
// value that agrees with what the table will hold.
func (e *encoder) partition() (string, error) {
	if !slices.ContainsFunc(e.plan.levels, func(l level) bool { return l.fixed == "" || e.root.fields[l.slot].cell != nil }) {
		return e.plan.named[0], nil
	}
	spec := e.scratch[:0]
	for i := range e.plan.levels {
		l := &e.plan.levels[i]
		if i > 0 {
			spec = append(spec, ',')
		}
		var err error
		if spec, err = e.appendValue(append(append(spec, l.Name...), '='), l); err != nil {
			return "", fmt.Errorf("partition column %s: %w", l.Name, err)
		}
	}
	e.scratch = spec
	partition, ok := e.specs[string(spec)]
	if !ok {
		partition = string(spec)
		if e.plan.named != nil && !slices.Contains(e.plan.named, partition) {
			return "", fmt.Errorf("the row belongs in partition %s, which --partition does not name", partition)
		}
		if len(e.specs) == mc.MaxPartitions {
			clear(e.specs)
		}
		e.specs[partition] = partition
	}
	return partition, nil
}

func (e *encoder) appendValue(spec []byte, l *level) ([]byte, error) {
	cell, kind, start := e.root.fields[l.slot].cell, e.root.fields[l.slot].Kind, len(spec)
	switch {
	case cell == nil && l.fixed != "":
		return append(spec, l.fixed...), nil
	case cell == nil:
		spec = append(spec, mc.NullPartition...)
	case l.Unit != "":
		seconds, err := e.partitionTime(l, kind, cell)
		return l.Unit.AppendPartition(spec, seconds), err
	case kind.IsInteger():
		spec = strconv.AppendInt(spec, cell.Int(), 10)
	default:
		spec = append(spec, cell.Bytes()...)
	}
	if l.fixed != "" && string(spec[start:]) != l.fixed {
		return nil, fmt.Errorf("the row has %.140q, and --partition has %q", spec[start:], l.fixed)
	}
	return spec, checkKeyValue(l.Type, spec[start:])
}

// partitionTime returns the wall clock to cut, in seconds, as if it were UTC's.
func (e *encoder) partitionTime(l *level, kind mc.Kind, cell mc.Value) (seconds int64, err error) {
	var at time.Time
	switch {
	case kind == mc.Date:
		at = time.Unix(cell.Int()*secondsPerDay, 0)
	case kind == mc.Timestamp || kind == mc.TimestampNTZ:
		at = time.Unix(cell.Int(), 0)
	case kind.IsText():
		if at, err = e.instant(cell.Bytes()); err != nil {
			return 0, err
		}
	default:
		at = time.UnixMilli(cell.Int())
	}
	if err := checkYear(at); err != nil {
		return 0, err
	}
	isWallClock := kind == mc.Date || kind == mc.TimestampNTZ
	if e.maxPast > 0 || e.maxFuture > 0 {
		now := e.now
		if isWallClock {
			now = wallClock(now, e.zone)
		}
		if e.maxPast > 0 && at.Before(now.Add(-e.maxPast)) {
			return 0, fmt.Errorf("%s is further back than --max-past", at.UTC().Format(time.DateTime))
		}
		if e.maxFuture > 0 && at.After(now.Add(e.maxFuture)) {
			return 0, fmt.Errorf("%s is further ahead than --max-future", at.UTC().Format(time.DateTime))
		}
	}
	// The service's trunc_time cuts an instant in UTC. Our own cut follows --timezone.
	if !isWallClock && l.Source == "" {
		at = wallClock(at, e.zone)
	}
	return at.Unix(), nil
}

// checkKeyValue reports a value that a partition column of type t cannot have.
func checkKeyValue(t *mc.Type, value []byte) error {
	if t.Kind.IsInteger() {
		if n, err := strconv.ParseInt(string(value), 10, integerBits(t.Kind)); err != nil || n < mc.MinBigInt {
			return fmt.Errorf("%.140q is not a %s", value, t)
		}
	}
	if t.Length > 0 && len(value) > t.Length {
		return fmt.Errorf("%.140q is too long for %s", value, t)
	}
	return mc.CheckPartitionValue(value)
}
