package cdc

import (
	"bytes"
	"fmt"
	"slices"

	"kpipe/internal/format"
	"kpipe/internal/stream"
)

var null = []byte("null")

// completeImages decides what each column means that a message leaves out, or has a placeholder for.
func (c *decoder) completeImages(e *event) error {
	for i := range e.images {
		m := &e.images[i]
		unavailable := e.removePlaceholders(m)
		switch m.op {
		case format.OpInsert:
			if at := slices.IndexFunc(unavailable, c.wants); at >= 0 {
				return fmt.Errorf("the new row has only a placeholder for column %.80q, as after a change of its key; "+
					"in PostgreSQL, set the table's REPLICA IDENTITY to FULL", unavailable[at])
			}
		case format.OpUpdateAfter:
			before := &image{}
			if i > 0 && e.images[i-1].op == format.OpUpdateBefore {
				before = &e.images[i-1]
			}
			c.completeUpdate(e, before, m, unavailable)
		}
	}
	return nil
}

func (e *event) removePlaceholders(m *image) (names []string) {
	if e.isPlaceholder == nil {
		return nil
	}
	m.row = slices.DeleteFunc(m.row, func(column stream.Member) bool {
		found := e.isPlaceholder(column.Name, column.Value)
		if found {
			names = append(names, string(column.Name))
		}
		return found
	})
	return names
}

// completeUpdate gives the new image every value that the message tells. It names the other columns
// in both images, so that a stage which cannot leave them alone refuses both.
func (c *decoder) completeUpdate(e *event, before, after *image, unavailable []string) {
	var unchanged []string
	for _, name := range unavailable {
		// Debezium makes up an empty old value where it has none, and a large value is never empty.
		if old := before.row.get(name); len(old) > len(`""`) {
			after.row = after.row.with(name, old)
		} else if c.wants(name) {
			unchanged = append(unchanged, name)
		}
	}
	lacks := func(name string) bool {
		return stream.Find(after.row, name) == nil && !slices.Contains(unavailable, name)
	}
	partial := e.absent == absentIsUnchanged || c.PartialUpdates
	for i, old := range before.row {
		if indexNear(after.row, string(old.Name), i) >= 0 || !lacks(string(old.Name)) {
			continue
		}
		if !partial || e.absent == absentIsNullIfOld {
			old.Value = null
		}
		after.row = append(after.row, old)
	}
	for i, declared := range e.columns {
		switch name := string(declared.Name); {
		case indexNear(after.row, name, i) >= 0 || !lacks(name):
		case !partial:
			after.row = after.row.with(name, null)
		case c.wants(name):
			unchanged = append(unchanged, name)
		}
	}
	lacked := false
	for name := range c.namedColumns {
		if lacks(name) && !slices.Contains(unchanged, name) {
			lacked = true
			if partial {
				unchanged = append(unchanged, name)
			}
		}
	}
	switch {
	case partial:
		unchanged = c.completePartial(e, before, after, unchanged)
	case lacked && e.absent == absentIsNullIfOld:
		c.lackedColumns.Add(1)
	}
	before.unchanged, after.unchanged = unchanged, unchanged
	before.row = slices.DeleteFunc(before.row, func(m stream.Member) bool { return slices.Contains(unchanged, string(m.Name)) })
}

// namedColumns yields the columns that the command line knows by name.
func (c *decoder) namedColumns(yield func(string) bool) {
	for _, f := range c.Fields {
		if !yield(f.Name) {
			return
		}
	}
	for _, name := range c.Named {
		if c.Fields == nil && !yield(name) {
			return
		}
	}
}

// completePartial is for an update that holds only what changed. Its old image may lack even the key.
// With no list of the table's columns, nobody knows which ones the new image lacks.
func (c *decoder) completePartial(e *event, before, after *image, unchanged []string) []string {
	key, moved := c.PrimaryKey, false
	if key == nil {
		key = e.primaryKey
	}
	for _, name := range key {
		old, now := stream.Find(before.row, name), stream.Find(after.row, name)
		if old == nil && now != nil && before.row != nil {
			before.row = before.row.with(name, now)
		}
		moved = moved || old != nil && !bytes.Equal(old, now)
	}
	if c.Fields != nil || c.Reads != nil || e.columns != nil || unchanged != nil {
		return unchanged
	}
	if moved {
		c.movedRows.Add(1)
	}
	if c.WithSchema {
		return []string{}
	}
	return nil
}
