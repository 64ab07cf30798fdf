package maxcompute

import (
	"encoding/json"
	"strconv"
	"strings"
)

// text is a JSON member of any type: a string's content, nothing for null, or else its JSON.
// The SDKs take numbers and booleans with or without quotes, and objects as they are or inside
// a string, so the service may send either.
type text string

func (t *text) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || string(data) == "null" {
		return json.Unmarshal(data, (*string)(t))
	}
	*t = text(data)
	return nil
}

// is compares without regard to case.
func (t text) is(word string) bool { return strings.EqualFold(strings.TrimSpace(string(t)), word) }

// int returns -1 if t is missing or not a whole number.
func (t text) int() int64 {
	n, err := strconv.ParseInt(strings.TrimSpace(string(t)), 10, 64)
	if err != nil {
		return -1
	}
	return n
}

// decode reads the JSON that t holds. An empty t leaves into as it is.
func (t text) decode(into any) error {
	if t.is("") {
		return nil
	}
	return json.Unmarshal([]byte(t), into)
}
