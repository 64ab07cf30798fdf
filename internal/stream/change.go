package stream

import (
	"errors"
	"fmt"
)

// Describes reports whether an attribute is about the row's other columns, and so is never one itself.
func (a Attribute) Describes() bool { return a == ByteColumns || a.DescribesChange() }

// DescribesChange is Describes for the attributes that only change data has.
func (a Attribute) DescribesChange() bool { return Unchanged <= a && a <= ConnectSchema }

// HasSchema reports whether the row says more about its table than the name, as after kproj --with-schema.
func (r *Row) HasSchema() bool {
	return !IsNull(r.attributes[Types]) || !IsNull(r.attributes[PrimaryKey]) || !IsNull(r.attributes[TableSchema])
}

// Names returns the column names that an attribute lists. They are nil if the row lacks it or it is null.
func (r *Row) Names(a Attribute) ([]string, error) {
	if IsNull(r.attributes[a]) {
		return nil, nil
	}
	elements, err := Elements(nil, r.attributes[a])
	names := make([]string, len(elements))
	for i, element := range elements {
		text, textErr := new(Arena).Bytes(element)
		if element[0] != '"' || textErr != nil {
			err = errors.New("no string")
		}
		names[i] = string(text)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is %.40s, not a list of names", a, r.attributes[a])
	}
	return names, nil
}

// AppendTypes appends the members of __types__, which the row must have.
func (r *Row) AppendTypes(dst []Member) ([]Member, error) {
	members, err := Members(dst, r.attributes[Types])
	if err != nil {
		return dst, fmt.Errorf("%s is %.40s, not an object of names and types", Types, r.attributes[Types])
	}
	return members, nil
}

// AppendNames appends a JSON list of names.
func AppendNames(dst []byte, names []string) []byte {
	dst = append(dst, '[')
	for _, name := range names {
		dst = AppendString(Comma(dst), []byte(name))
	}
	return append(dst, ']')
}

// RefuseUnchanged is the error for a change with unchanged columns at a place that needs every value.
// It is nil if there are none.
func RefuseUnchanged(unchanged []string, place string) error {
	if len(unchanged) == 0 {
		return nil
	}
	return fmt.Errorf("the update leaves column %.80q unchanged and does not hold its value, which %s needs", unchanged[0], place)
}
