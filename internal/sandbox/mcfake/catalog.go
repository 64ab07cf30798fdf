package mcfake

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

const defaultSchema = "default"

// tableName is in lower case. A two-tier name lies in the default schema.
type tableName struct{ schema, table string }

func newTableName(schema, table string) tableName {
	return tableName{strings.ToLower(cmp.Or(schema, defaultSchema)), strings.ToLower(table)}
}

func (n tableName) String() string {
	if n.schema == defaultSchema {
		return n.table
	}
	return n.schema + "." + n.table
}

type table struct {
	name       tableName
	id         string
	columns    []column // replaced, never changed; columns and fields are only appended
	keys       []column
	auto       *truncation
	primaryKey []string
	comment    string
	properties map[string]string
	lifecycle  int

	version                     int
	created, altered, committed time.Time
	staleColumns                []column // what a tunnel that lags still believes
	staleSessions               int      // for how many more sessions

	partitions map[string]*partition // by spec; a table without keys has one, under ""
	recent     map[Kind][]time.Time  // requests inside their rate's window
}

// truncation makes a partition value from a time.
type truncation struct {
	column  int // or -1 for the time of writing
	unit    string
	sql     string
	postfix []object // the expression as the API gives it
}

var unitLayouts = map[string]string{"year": "2006", "month": "2006-01", "day": "2006-01-02", "hour": "2006-01-02 15:00:00"}

const nullPartition = "__NULL__"

func (a *truncation) valueAt(t time.Time) string {
	if t.Year() < 1960 {
		t = time.Date(1959, 12, 31, 23, 0, 0, 0, time.UTC)
	}
	return t.Format(unitLayouts[a.unit])
}

type partition struct {
	values []string
	blocks []*block // replaced or appended to, never changed in place
}

// parseSpec checks a partition in the tunnel's form, k1=v1,k2=v2, and returns its values.
func (t *table) parseSpec(spec string, limits Limits) ([]string, error) {
	if spec == "" {
		if len(t.keys) > 0 {
			return nil, invalid("MissingPartitionSpec", "table %s is partitioned: name a partition", t.name)
		}
		return nil, nil
	}
	var names, values []string
	for part := range strings.SplitSeq(spec, ",") {
		name, value, _ := strings.Cut(part, "=")
		names, values = append(names, name), append(values, value)
	}
	if err := t.checkPartition(names, values, limits); err != nil {
		return nil, invalid("InvalidPartitionSpec", "partition %q: %v", spec, err)
	}
	return values, nil
}

// checkPartition also puts integer values into their plain form.
func (t *table) checkPartition(names, values []string, limits Limits) error {
	if len(names) != len(t.keys) {
		return fmt.Errorf("table %s has %d partition columns, not %d", t.name, len(t.keys), len(names))
	}
	for i, key := range t.keys {
		value := values[i]
		switch {
		case !strings.EqualFold(names[i], key.name):
			return fmt.Errorf("partition column %d is %s, not %s", i+1, key.name, names[i])
		case value == "" || len(value) > limits.PartitionBytes:
			return fmt.Errorf("the value of %s must have 1 to %d bytes", key.name, limits.PartitionBytes)
		case strings.ContainsFunc(value, func(r rune) bool { return !isWordRune(r) && !strings.ContainsRune(" :$#.!@-", r) }):
			return fmt.Errorf("the value of %s may hold only letters, digits, space and : _ $ # . ! @ -", key.name)
		case key.typ.size > 0 && len(value) > key.typ.size:
			return fmt.Errorf("the value of %s does not fit %s", key.name, key.typ)
		case key.typ.isInteger() && value != nullPartition:
			n, err := strconv.ParseInt(value, 10, key.typ.bits())
			if err != nil {
				return fmt.Errorf("the value of %s does not fit %s", key.name, key.typ)
			}
			values[i] = strconv.FormatInt(n, 10)
		}
	}
	return nil
}

func (t *table) spec(values []string) string {
	parts := make([]string, len(values))
	for i, value := range values {
		parts[i] = t.keys[i].name + "=" + value
	}
	return strings.Join(parts, ",")
}

func (t *table) addPartition(values []string, limits Limits) error {
	if len(t.partitions) >= limits.Partitions {
		return fmt.Errorf("table %s has its limit of %d partitions", t.name, limits.Partitions)
	}
	t.partitions[t.spec(values)] = &partition{values: values}
	return nil
}

func isWordRune(r rune) bool {
	return r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}
