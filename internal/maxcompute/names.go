package maxcompute

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
)

// TableName names a table: with two tiers if Schema is empty, else with three.
type TableName struct{ Project, Schema, Table string }

func (n TableName) String() string {
	if n.Schema == "" {
		return n.Project + "." + n.Table
	}
	return n.Project + "." + n.Schema + "." + n.Table
}

// Check reports a part of n that the service would refuse.
func (n TableName) Check() error {
	for _, part := range [][2]string{{"project", n.Project}, {"schema", n.Schema}, {"table", n.Table}} {
		what, name := part[0], part[1]
		if what == "schema" && name == "" {
			continue
		}
		if !isName(name, isWordRune) {
			return fmt.Errorf("%s name %.140q must be 1 to %d letters, digits and underscores", what, name, maxNameBytes)
		}
		if !isLetter(rune(name[0])) {
			return fmt.Errorf("%s name %q must start with a letter", what, name)
		}
	}
	return nil
}

// sql leaves the project bare, as the SDKs do; Check has made that safe.
func (n TableName) sql() string {
	if n.Schema == "" {
		return n.Project + "." + quoteName(n.Table)
	}
	return n.Project + "." + quoteName(n.Schema) + "." + quoteName(n.Table)
}

func isLetter(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }

func isWordRune(r rune) bool { return isLetter(r) || '0' <= r && r <= '9' || r == '_' }

func isNameRune(r rune) bool { return isWordRune(r) || unicode.Is(unicode.Han, r) }

func isName(name string, allowed func(rune) bool) bool {
	return name != "" && len(name) <= maxNameBytes && strings.TrimLeftFunc(name, allowed) == ""
}

// CheckName reports whether the service would refuse the name of a column or field.
func CheckName(name string) error {
	if !isName(name, isNameRune) {
		return fmt.Errorf("name %.140q must be 1 to %d bytes of ASCII letters, digits and underscores, or Chinese characters", name, maxNameBytes)
	}
	return nil
}

func quoteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func quoteText(text string) string {
	escapes := strings.NewReplacer(`\`, `\\`, `'`, `\'`, `"`, `\"`, "\b", `\b`, "\t", `\t`, "\n", `\n`, "\r", `\r`, "\x00", `\0`)
	return "'" + escapes.Replace(text) + "'"
}

// NullPartition is the partition value of a row whose key is NULL.
const NullPartition = "__NULL__"

// CheckPartitionValue reports a value that the service would refuse or change.
// Partition specs have no escapes, so this is all that keeps a value one value.
func CheckPartitionValue(value []byte) error {
	switch {
	case len(value) == 0:
		return errors.New("a partition value cannot be empty")
	case len(value) > maxNameBytes:
		return fmt.Errorf("a partition value has at most %d bytes, not %d", maxNameBytes, len(value))
	case value[0] == ' ' || value[len(value)-1] == ' ':
		return fmt.Errorf("partition value %q starts or ends with a space", value)
	}
	for _, b := range value {
		if !isWordRune(rune(b)) && strings.IndexByte(" :$#.!@-", b) < 0 {
			return fmt.Errorf("partition value %q may hold only ASCII letters, digits, spaces and _:$#.!@-", value)
		}
	}
	return nil
}

// TimeUnit is what trunc_time cuts a time to.
type TimeUnit string

// The units of trunc_time.
const (
	Year  TimeUnit = "year"
	Month TimeUnit = "month"
	Day   TimeUnit = "day"
	Hour  TimeUnit = "hour"
)

// ParseTimeUnit reads a unit's name in any case.
func ParseTimeUnit(name string) (TimeUnit, error) {
	u := TimeUnit(strings.ToLower(name))
	if u != Year && u != Month && u != Day && u != Hour {
		return "", fmt.Errorf("%q is not year, month, day or hour", name)
	}
	return u, nil
}

// AppendPartition appends what trunc_time gives for a time in Unix seconds.
// The service puts everything before 1960 in the last unit of 1959.
func (u TimeUnit) AppendPartition(dst []byte, seconds int64) []byte {
	const start1960 = -315619200
	start := len(dst)
	// This is the one layout that the time package writes quickly.
	dst = time.Unix(max(seconds, start1960-1), 0).UTC().AppendFormat(dst, time.RFC3339)
	switch u {
	case Year:
		return dst[:start+len("2006")]
	case Month:
		return dst[:start+len("2006-01")]
	case Hour:
		dst[start+len(time.DateOnly)] = ' '
		return append(dst[:start+len("2006-01-02 15")], ":00:00"...)
	default:
		return dst[:start+len(time.DateOnly)]
	}
}
