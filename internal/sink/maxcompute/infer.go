package mcsink

import (
	"slices"
	"strings"

	"kpipe/internal/column"
	mc "kpipe/internal/maxcompute"
	"kpipe/internal/stream"
)

// maxInferredFields tells a struct from an object whose names are data, such as ids.
const maxInferredFields = 200

// sorts is a set of the sorts of JSON value.
type sorts uint16

const (
	sortBoolean    sorts = 1 << iota
	sortInteger          // up to 15 digits, which DOUBLE holds too
	sortBigInt           // any other that BIGINT holds
	sortLongInt          // any other of up to 38 digits
	sortFraction         // up to 17 digits, as a double prints
	sortLongNumber       // any other number
	sortString
	sortBytes
	sortArray
	sortObject

	sortNumbers = sortInteger | sortBigInt | sortLongInt | sortFraction | sortLongNumber
)

// A shape is what has been seen at one place in some rows.
type shape struct {
	name       string
	seen       sorts
	notDecimal bool // some number does not fit DECIMAL(38,18)
	notTime    bool // some value is not a date with a time of day
	irregular  bool // some object's names cannot all be fields

	elem   *shape
	fields []*shape // in order of appearance
	byName map[string]*shape
}

func (s *shape) add(value []byte, depthLeft int) {
	if stream.IsNull(value) {
		return
	}
	if !s.notTime {
		_, err := column.ParseTimestamp(value[1:max(1, len(value)-1)], noZone)
		s.notTime = value[0] != '"' || err != nil || !slices.Contains(value, ':')
	}
	switch c := value[0]; {
	case c == '"', (c == '[' || c == '{') && depthLeft == 0:
		s.seen |= sortString
	case c == 't' || c == 'f':
		s.seen |= sortBoolean
	case stream.IsBase64(value):
		s.seen |= sortBytes
	case c == '[':
		if s.seen |= sortArray; s.elem == nil {
			s.elem = new(shape)
		}
		elements, _ := stream.Elements(nil, value)
		for _, element := range elements {
			s.elem.add(element, depthLeft-1)
		}
	case c == '{':
		s.seen |= sortObject
		members, _ := stream.Members(nil, value)
		s.addMembers(members, maxInferredFields, depthLeft-1)
	default:
		s.addNumber(value)
	}
}

func (s *shape) addNumber(text []byte) {
	n, _ := column.ParseNumber(text)
	var room [40]byte
	fits := func(scale int) bool { _, err := n.AppendFixed(room[:0], 38, scale); return err == nil }
	s.notDecimal = s.notDecimal || !fits(18)
	whole := !strings.ContainsAny(string(text), ".eE")
	switch i, err := n.Int(64); {
	case whole && len(text) <= 15:
		s.seen |= sortInteger
	case whole && err == nil && i >= mc.MinBigInt:
		s.seen |= sortBigInt
	case whole && fits(0):
		s.seen |= sortLongInt
	case !whole && n.Digits() <= 17:
		s.seen |= sortFraction
	default:
		s.seen |= sortLongNumber
	}
}

func (s *shape) addMembers(members []stream.Member, most, depthLeft int) {
	if s.byName == nil {
		s.byName = map[string]*shape{}
	}
	met := make(map[*shape]bool, len(members))
	for _, m := range members {
		name := columnName(string(m.Name))
		field := s.byName[strings.ToLower(name)]
		if field == nil {
			if len(s.fields) == most || mc.CheckName(name) != nil {
				s.irregular = true
				continue
			}
			field = &shape{name: name}
			s.fields, s.byName[strings.ToLower(name)] = append(s.fields, field), field
		}
		s.irregular, met[field] = s.irregular || met[field], true
		field.add(m.Value, depthLeft)
	}
}

// inferredType is the narrowest type that holds all that was seen. STRING holds anything, as JSON text.
func (s *shape) inferredType(skipNulls bool) *mc.Type {
	only := func(allowed sorts) bool { return s.seen != 0 && s.seen&^allowed == 0 }
	switch {
	case only(sortBoolean):
		return &mc.Type{Kind: mc.Boolean}
	case only(sortInteger | sortBigInt):
		return &mc.Type{Kind: mc.BigInt}
	case only(sortInteger | sortBigInt | sortLongInt):
		return &mc.Type{Kind: mc.Decimal, Precision: 38}
	case only(sortInteger | sortFraction):
		return &mc.Type{Kind: mc.Double}
	case only(sortNumbers) && !s.notDecimal:
		return &mc.Type{Kind: mc.Decimal, Precision: 38, Scale: 18}
	case s.seen&sortBytes != 0:
		return &mc.Type{Kind: mc.Binary}
	case only(sortArray):
		return &mc.Type{Kind: mc.Array, Elem: s.elem.inferredType(skipNulls)}
	case only(sortObject) && !s.irregular && len(s.fields) > 0:
		return &mc.Type{Kind: mc.Struct, Fields: s.inferredFields(skipNulls)}
	}
	return &mc.Type{Kind: mc.String}
}

// inferredFields can leave out those that were always null, unless that is all of them.
func (s *shape) inferredFields(skipNulls bool) []mc.Field {
	var fields []mc.Field
	allNull := !slices.ContainsFunc(s.fields, func(f *shape) bool { return f.seen != 0 })
	for _, f := range s.fields {
		if f.seen != 0 || !skipNulls || allNull && s.seen != 0 {
			fields = append(fields, mc.Field{Name: f.name, Type: f.inferredType(skipNulls)})
		}
	}
	return fields
}

// infer returns columns for the JSON fields of some rows. A field keeps the
// name of the column in have that it goes to, if there is one.
func (c *config) infer(rows []deferredRow, have []mc.Field) []mc.Field {
	var (
		root    shape
		row     stream.Row
		scratch []stream.Member
	)
	for _, r := range rows {
		if row.Parse(r.text) != nil {
			continue
		}
		members, err := c.jsonColumns(&row, &scratch)
		if err != nil {
			continue
		}
		members = slices.DeleteFunc(slices.Clone(members), func(m stream.Member) bool {
			verbatim := mc.FieldIndex(have, string(m.Name)) >= 0 && columnName(string(m.Name)) != string(m.Name)
			return verbatim || c.needsNoColumn(m.Name) || c.isNull(m.Value) && c.evolve
		})
		for _, field := range c.partitionBy {
			if a, ok := stream.AttributeNamed([]byte(field)); ok && row.IsRecord() {
				members = append(members, stream.Member{Name: []byte(field), Value: row.Get(a)})
			}
		}
		root.addMembers(members, mc.MaxColumns+1, c.maxDepth) // one too many, for the DDL to refuse
	}
	fields := root.inferredFields(c.evolve)
	for _, field := range c.partitionBy {
		if i := findColumn(fields, field); i >= 0 {
			s := root.byName[strings.ToLower(fields[i].Name)]
			if c.cutsAnyKey() || isTimeAttribute(field) || s.seen != 0 && !s.notTime {
				fields[i].Type = c.timestampType
			}
		}
	}
	return fields
}

func isTimeAttribute(name string) bool {
	return name == stream.Timestamp.String() || name == stream.EventTime.String() || name == stream.ReadTime.String()
}
