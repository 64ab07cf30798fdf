package mcsink

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	mc "kpipe/internal/maxcompute"
	"kpipe/internal/stream"
)

// A plan says how rows go into one version of the table. It never changes:
// when the table or a descriptor does, the workers get a new one.
type plan struct {
	table *mc.Table
	// slots are the table's columns, and then the fields that only make partition values.
	slots           []mc.Field
	metadata        []int // slots
	levels          []level
	ordinaryColumns int                                     // how many are not generated
	named           []string                                // the only partitions that may be written, or nil for any
	messages        map[protoreflect.MessageDescriptor]bool // the types that the table has been fitted to
}

// A level says where the value of one partition column comes from.
type level struct {
	mc.PartitionKey // with a Unit if the value is a time, cut

	slot  int
	fixed string // the value, if rows do not choose it

	fromAttribute bool
	attribute     stream.Attribute
}

// A partitionSpec is the columns and values of one --partition, in its order.
type partitionSpec []struct{ column, value string }

func parsePartitionSpec(text string) (partitionSpec, error) {
	var spec partitionSpec
	for item := range strings.SplitSeq(strings.ReplaceAll(text, "/", ","), ",") {
		column, value, ok := strings.Cut(item, "=")
		if !ok {
			return nil, fmt.Errorf("%q is not COLUMN=VALUE; a value cannot hold a comma or a slash", item)
		}
		column, value = strings.TrimSpace(column), strings.TrimSpace(value)
		if n := len(value); n >= 2 && value[0] == value[n-1] && (value[0] == '\'' || value[0] == '"') {
			value = value[1 : n-1]
		}
		if err := errors.Join(mc.CheckName(column), mc.CheckPartitionValue([]byte(value))); err != nil {
			return nil, err
		}
		if spec.value(column) != "" {
			return nil, fmt.Errorf("%s is named twice", column)
		}
		spec = append(spec, partitionSpec{{column, value}}...)
	}
	return spec, nil
}

func (s partitionSpec) value(column string) string {
	for _, item := range s {
		if strings.EqualFold(item.column, column) {
			return item.value
		}
	}
	return ""
}

// newPlan fits the flags to a table. Its errors speak of the table as "it".
func newPlan(cfg *config, table *mc.Table) (p *plan, err error) {
	p = &plan{table: table, slots: slices.Clone(table.Columns)}
	for _, column := range table.Columns {
		if column.Generated == "" {
			p.ordinaryColumns++
		}
	}
	if p.metadata, err = cfg.metadataSlots(table.Columns); err != nil {
		return nil, err
	}
	if len(table.PartitionKeys) == 0 && len(cfg.partitions)+len(cfg.partitionBy) > 0 {
		return nil, errors.New("it has no partitions, so it takes no --partition or --partition-by")
	}
	sources := make([]string, len(table.PartitionKeys))
	for _, field := range cfg.partitionBy {
		i := p.keyFor(cfg, field)
		if i < 0 || sources[i] != "" {
			return nil, fmt.Errorf("it is partitioned by %s, which does not fit --partition-by %s; see --partition-column", keysText(table), field)
		}
		sources[i] = field
	}
	for i, key := range table.PartitionKeys {
		if err := p.addLevel(cfg, key, sources[i]); err != nil {
			return nil, err
		}
	}
	return p, p.nameOnly(cfg)
}

// keyFor returns the partition column that a --partition-by field fills, or -1.
func (p *plan) keyFor(cfg *config, field string) int {
	keys := p.table.PartitionKeys
	i := slices.IndexFunc(keys, func(key mc.PartitionKey) bool {
		switch {
		case key.Source != "" && !sameColumn(key.Source, field):
			return false
		case cfg.partitionColumn != "":
			return sameColumn(key.Name, cfg.partitionColumn)
		}
		return key.Source != "" || sameColumn(key.Name, field)
	})
	if i >= 0 || cfg.partitionColumn != "" {
		return i
	}
	// A time has no partition column of its own name, so it may take the only one that is open.
	if c := findColumn(p.table.Columns, field); !cfg.cutsAnyKey() && (c < 0 || !p.table.Columns[c].Type.Kind.IsTime()) {
		return -1
	}
	for k, key := range keys {
		if key.Source == "" && (len(keys) == 1 || len(cfg.partitions) == 0 || cfg.partitions[0].value(key.Name) == "") {
			if i >= 0 {
				return -1
			}
			i = k
		}
	}
	return i
}

// cutsAnyKey reports whether --partition-by names a time whatever its type, as JSON has none for times.
func (c *config) cutsAnyKey() bool {
	return len(c.partitionBy) == 1 && (c.partitionUnit != "" && c.protobuf == nil || isTimeAttribute(c.partitionBy[0]))
}

func (p *plan) addLevel(cfg *config, key mc.PartitionKey, field string) error {
	l := level{PartitionKey: key}
	l.attribute, l.fromAttribute = stream.AttributeNamed([]byte(field))
	switch {
	case key.Source != "":
		if cfg.partitionUnit != "" && cfg.partitionUnit != key.Unit {
			return fmt.Errorf("it is partitioned by %s, not by %s", keysText(p.table), cfg.partitionUnit)
		}
		if key.Source == mc.CurrentTime {
			p.slots = append(p.slots, mc.Field{Name: key.Source, Type: &mc.Type{Kind: mc.TimestampNTZ}, Generated: mc.CurrentTime})
		}
		if l.slot = mc.FieldIndex(p.slots, key.Source); l.slot < 0 {
			return fmt.Errorf("it is partitioned by %s, and has no such column", keysText(p.table))
		}
		if t := p.slots[l.slot].Type; !t.Kind.IsTime() && !t.Kind.IsText() {
			return fmt.Errorf("it is partitioned by %s, and kmc-sink cannot cut a %s", keysText(p.table), t)
		}
	case key.Generated != "" && (field != "" || len(cfg.partitions) == 0):
		return fmt.Errorf("its partition column %s is generated by %s, which kmc-sink cannot compute; "+
			"load the rows of one partition at a time, and name it with --partition", key.Name, key.Generated)
	case field != "":
		slotType := key.Type
		if cfg.cutsAnyKey() {
			slotType = &mc.Type{Kind: mc.TimestampNTZ}
		}
		l.slot = p.slot(field, slotType)
		switch kind := p.slots[l.slot].Type.Kind; {
		case kind.IsTime() || cfg.cutsAnyKey() && (kind.IsText() || kind == mc.BigInt):
			if l.Unit = cfg.unit(); !key.Type.Kind.IsText() {
				return fmt.Errorf("its partition column %s is %s, and a time needs STRING", key.Name, key.Type)
			}
		case !kind.IsText() && !kind.IsInteger():
			return fmt.Errorf("its column %s is %s, and --partition-by needs text, an integer or a time", field, p.slots[l.slot].Type)
		}
	case len(cfg.partitions) == 0 || cfg.partitions[0].value(key.Name) == "":
		return fmt.Errorf("it is partitioned by %s; give %s a value with --partition or --partition-by", keysText(p.table), key.Name)
	default:
		l.slot, l.fixed = p.slot(key.Name, key.Type), cfg.partitions[0].value(key.Name)
		if err := checkKeyValue(key.Type, []byte(l.fixed)); err != nil {
			return fmt.Errorf("its partition column %s: %w", key.Name, err)
		}
	}
	p.levels = append(p.levels, l)
	return nil
}

// slot finds a field's slot, or adds one of the given type.
func (p *plan) slot(field string, t *mc.Type) int {
	if i := findColumn(p.slots, field); i >= 0 {
		return i
	}
	p.slots = append(p.slots, mc.Field{Name: columnName(field), Type: t})
	return len(p.slots) - 1
}

// nameOnly lists the partitions that --partition names in full.
func (p *plan) nameOnly(cfg *config) error {
	if len(p.levels) == 0 {
		p.named = []string{""}
	}
	for _, spec := range cfg.partitions {
		var items []string
		narrows := len(cfg.partitions) > 1
		for _, l := range p.levels {
			value := spec.value(l.Name)
			if value == "" {
				continue
			}
			if l.fixed != "" && value != l.fixed {
				return fmt.Errorf("--partition gives %s two values, and only --partition-by could choose between them", l.Name)
			}
			items, narrows = append(items, l.Name+"="+value), narrows || l.fixed == ""
		}
		switch {
		case len(items) < len(spec):
			return fmt.Errorf("it is partitioned by %s, and --partition names another column", keysText(p.table))
		case len(items) == len(p.levels):
			p.named = append(p.named, strings.Join(items, ","))
		case narrows:
			return fmt.Errorf("it is partitioned by %s, and --partition must name every level, or only the fixed ones", keysText(p.table))
		}
	}
	if cfg.upload.overwrite && p.named == nil {
		return fmt.Errorf("it is partitioned by %s; --overwrite replaces only partitions that --partition names in full", keysText(p.table))
	}
	return nil
}

func keysText(table *mc.Table) string {
	var names []string
	for _, key := range table.PartitionKeys {
		if key.Source != "" {
			key.Name += fmt.Sprintf(" (the %s of %s)", key.Unit, key.Source)
		}
		names = append(names, key.Name)
	}
	return strings.Join(names, ", ")
}
