package plan

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A timePart is literal text, or a run of one of SimpleDateFormat's letters.
type timePart struct {
	text    string
	literal bool
}

func javaTimeParts(pattern string) (parts []timePart) {
	for pattern != "" {
		c, n := pattern[0], 1
		switch {
		case c == '\'':
			text, rest, _ := strings.Cut(pattern[1:], "'")
			if pattern = rest; text == "" {
				text = "'"
			}
			parts = append(parts, timePart{text, true})
			continue
		case c|0x20 >= 'a' && c|0x20 <= 'z':
			n = len(pattern) - len(strings.TrimLeft(pattern, string(c)))
			parts = append(parts, timePart{pattern[:n], false})
		default:
			parts = append(parts, timePart{pattern[:1], true})
		}
		pattern = pattern[n:]
	}
	return parts
}

func goLayout(letters string) (string, error) {
	layout, known := map[string]string{
		"yyyy": "2006", "yy": "06", "MM": "01", "M": "1", "MMM": "Jan", "dd": "02", "d": "2",
		"HH": "15", "hh": "03", "a": "PM", "mm": "04", "ss": "05", "SSS": "000", "Z": "-0700", "XXX": "Z07:00",
	}[letters]
	if !known {
		return "", fmt.Errorf("%s in a date pattern is not supported", strconv.Quote(letters))
	}
	return layout, nil
}

// FormatJavaTime spells a time by a SimpleDateFormat pattern.
func FormatJavaTime(at time.Time, pattern string) (string, error) {
	var b strings.Builder
	for _, part := range javaTimeParts(pattern) {
		switch {
		case part.literal:
			b.WriteString(part.text)
		case part.text == "SSS":
			b.WriteString(at.Format(".000")[1:])
		default:
			layout, err := goLayout(part.text)
			if err != nil {
				return "", err
			}
			b.WriteString(at.Format(layout))
		}
	}
	return b.String(), nil
}

// ReadJavaTime reads a time by a SimpleDateFormat pattern, and returns its wall clock as 2006-01-02 15:04:05.
func ReadJavaTime(text, pattern string) (string, error) {
	var layout strings.Builder
	for _, part := range javaTimeParts(pattern) {
		if !part.literal {
			var err error
			if part.text, err = goLayout(part.text); err != nil {
				return "", err
			}
		}
		layout.WriteString(part.text)
	}
	at, err := time.Parse(layout.String(), text)
	if err != nil {
		return "", fmt.Errorf("%.40q is not a time of the form %.40q", text, pattern)
	}
	return at.Format(time.DateTime), nil
}
