package transform

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/itchyny/gojq"

	"kpipe/internal/column"
	"kpipe/internal/stream"
	"kpipe/internal/value"
)

// A transform is a jq program. gojq keeps numbers as text until it computes with them, but it holds
// objects in maps, so the order of their members is restored here.
type transform struct {
	code     *gojq.Code
	text     string
	literals [][]string // the keys of each {...} in the program
}

func compileTransform(text string) (*transform, error) {
	query, err := gojq.Parse(text)
	if err != nil {
		return nil, err
	}
	t := &transform{text: text}
	t.findLiterals(reflect.ValueOf(query))
	t.code, err = gojq.Compile(query)
	return t, err
}

// findLiterals walks the syntax tree by reflection, since gojq has no visitor.
func (t *transform) findLiterals(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		if object, ok := reflect.TypeAssert[*gojq.Object](v); ok && object != nil {
			var keys []string
			for _, pair := range object.KeyVals {
				if pair.KeyString != nil {
					keys = append(keys, pair.KeyString.Str)
				} else {
					keys = append(keys, strings.TrimPrefix(pair.Key, "$"))
				}
			}
			t.literals = append(t.literals, keys)
		}
		t.findLiterals(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			t.findLiterals(v.Index(i))
		}
	case reflect.Struct:
		for field, raw := range v.Fields() {
			if field.IsExported() {
				t.findLiterals(raw)
			}
		}
	}
}

// run returns the rows that the program makes of a line.
func (t *transform) run(line []byte) (rows [][]byte, err error) {
	var in stream.Row
	if err := in.Parse(line); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.UseNumber()
	var input map[string]any
	if err := decoder.Decode(&input); err != nil {
		return nil, err
	}
	for results, size := t.code.Run(input), 0; size <= stream.MaxLine; {
		result, more := results.Next()
		if halt, ok := result.(*gojq.HaltError); !more || ok && halt.Value() == nil {
			return rows, nil
		}
		if err, ok := result.(error); ok {
			return nil, fmt.Errorf("%.300s", err.Error())
		}
		object, ok := result.(map[string]any)
		if !ok {
			return nil, fmt.Errorf("the program gave %s, but a row is an object; wrap it, as in {value: ...}, or drop it with select", gojq.Preview(result))
		}
		row, err := t.appendRow(nil, object, input, &in)
		if err != nil {
			return nil, err
		}
		rows, size = append(rows, row), size+len(row)+24
	}
	return nil, fmt.Errorf("the program made more than %d MiB of one row", stream.MaxLine>>20)
}

func (t *transform) appendRow(dst []byte, object, input map[string]any, in *stream.Row) (_ []byte, err error) {
	known := slices.Concat(in.Members, in.Fields)
	if fields, _ := input["__value__"].(map[string]any); !slices.ContainsFunc(slices.Collect(maps.Keys(object)), func(key string) bool { return !has(fields, key) }) {
		known = in.Fields // the result is made of the value alone
	}
	places := byName(known)
	dst = append(dst, '{')
	op := in.Get(stream.Op)
	if given, _ := gojq.Marshal(object["__op__"]); stream.IsNull(op) && isOp(given) && t.mentions("__op__") {
		op = given
	}
	if !stream.IsNull(op) {
		dst = append(append(dst, `"__op__":`...), op...)
	}
	var raw []byte
	for _, key := range t.order(object, known) {
		name := []byte(strings.ToValidUTF8(key, "\ufffd"))
		for taken := t.wouldSteer(key, object, input); taken; taken = has(object, string(name)) {
			name = append([]byte("_"), name...)
		}
		if string(name) == "__op__" && !stream.IsNull(op) {
			continue
		}
		if raw, err = t.appendValue(raw[:0], object[key], places[key], 1); err != nil {
			return nil, err
		}
		dst = stream.AppendName(dst, name)
		if stream.IsBase64(raw) && isLiftedPayload(raw, in) {
			dst = stream.AppendString(dst, raw)
		} else {
			dst = append(dst, raw...)
		}
	}
	return append(dst, '}'), nil
}

func has(object map[string]any, key string) bool {
	_, ok := object[key]
	return ok
}

func byName(members []stream.Member) map[string][]byte {
	values := make(map[string][]byte, len(members))
	for _, m := range members {
		values[string(m.Name)] = m.Value
	}
	return values
}

func (t *transform) mentions(name string) bool { return strings.Contains(t.text, name) }

// wouldSteer reports whether a member of a result has a meaning in the line format that neither the
// input row nor the program's author gave it.
func (t *transform) wouldSteer(name string, result, input map[string]any) bool {
	if a, ok := stream.AttributeNamed([]byte(name)); !ok || a == stream.Error || a == stream.RawLine {
		return stream.Reserved([]byte(name))
	}
	own, had := input[name]
	if name != stream.Value.String() {
		return !t.mentions(name) && (!had || gojq.Compare(result[name], own) != 0)
	}
	fields, _ := own.(map[string]any)
	field, inPayload := fields[name]
	return !had && !t.mentions(name) || inPayload && gojq.Compare(result[name], field) == 0
}

// isLiftedPayload reports whether a base64 form was somewhere in the input, but not as bytes.
func isLiftedPayload(form []byte, in *stream.Row) bool {
	var scope column.Scope
	scope.Reset(in)
	content := bytes.TrimSuffix(bytes.TrimPrefix(form, []byte(`{"__base64__":`)), []byte("}"))
	return bytes.Contains(in.Text, content) && !bytes.Contains(in.Get(stream.Headers), form) &&
		!slices.ContainsFunc(in.Members, func(m stream.Member) bool { return bytes.Equal(m.Value, form) }) &&
		!slices.ContainsFunc(in.Fields, func(m stream.Member) bool { return bytes.Contains(m.Value, form) && scope.Typed(m.Name) })
}

// order returns an object's keys as the program wrote them if it wrote them all in one place, and
// otherwise as the input had them, followed by new ones as the program names them.
func (t *transform) order(object map[string]any, known []stream.Member) []string {
	rest := maps.Clone(object)
	keys := make([]string, 0, len(object))
	take := func(key string) {
		if has(rest, key) {
			keys = append(keys, key)
			delete(rest, key)
		}
	}
	for _, literal := range t.literals {
		if len(literal) == len(object) && !slices.ContainsFunc(literal, func(key string) bool { return !has(object, key) }) {
			for _, key := range literal {
				take(key)
			}
		}
	}
	for _, m := range known {
		take(string(m.Name))
	}
	return append(keys, slices.SortedFunc(maps.Keys(rest), func(a, b string) int {
		return cmp.Or(cmp.Compare(uint(strings.Index(t.text, a)), uint(strings.Index(t.text, b))), cmp.Compare(a, b))
	})...)
}

// appendValue appends a result. What the input had in its place gives objects their order.
func (t *transform) appendValue(dst []byte, raw any, before []byte, depth int) (_ []byte, err error) {
	if depth >= stream.MaxDepth || len(dst) > stream.MaxLine {
		return nil, errors.New("the program made a row that is too deep or too long for a line")
	}
	switch raw := raw.(type) {
	case map[string]any:
		known, _ := stream.Members(nil, before)
		places := byName(known)
		dst = append(dst, '{')
		for _, key := range t.order(raw, known) {
			dst = stream.AppendName(dst, []byte(strings.ToValidUTF8(key, "\ufffd")))
			if dst, err = t.appendValue(dst, raw[key], places[key], depth+1); err != nil {
				return nil, err
			}
		}
		return append(dst, '}'), nil
	case []any:
		known, _ := stream.Elements(nil, before)
		dst = append(dst, '[')
		for i, element := range raw {
			if len(known) > 0 {
				before = known[min(i, len(known)-1)]
			}
			if dst, err = t.appendValue(stream.Comma(dst), element, before, depth+1); err != nil {
				return nil, err
			}
		}
		return append(dst, ']'), nil
	case float64:
		return value.AppendFloat(dst, raw, 64), nil
	}
	text, err := gojq.Marshal(raw)
	return append(dst, text...), err
}
