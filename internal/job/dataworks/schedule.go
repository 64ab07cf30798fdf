package dataworks

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"time"

	"kpipe/internal/job/plan"
	"kpipe/internal/job/setting"
)

// builtIn are the parameters that a node has without declaring them.
var builtIn = map[string]string{
	"bizdate": "${yyyymmdd}", "bdp.system.bizdate": "${yyyymmdd}",
	"cyctime": "$[yyyymmddhh24miss]", "bdp.system.cyctime": "$[yyyymmddhh24miss]",
	"gmtdate": "$[yyyymmdd]", "bizmonth": "${yyyymm}",
}

// parameters fills in ${name} and $name. The latter stays as it is unless the name is known.
func parameters(j *plan.Job) func(string, *setting.Trace) string {
	reference := regexp.MustCompile(`\$\{([\w.]+)\}|\$(\w+)`)
	return func(text string, trace *setting.Trace) string {
		return setting.Replace(reference, text, func(groups []string) string {
			name := groups[1] + groups[2]
			value, ok := j.Vars.Lookup(name, trace)
			if !ok {
				value, ok = builtIn[name]
			}
			if !ok {
				if groups[1] != "" {
					trace.Miss(name)
				}
				return groups[0]
			}
			value, err := evaluate(value, j.ScheduledAt)
			if err != nil {
				trace.Fail("the parameter " + name + " " + err.Error())
			}
			return value
		})
	}
}

// evaluate fills in the time expressions of a parameter's value.
func evaluate(value string, scheduled time.Time) (_ string, err error) {
	expression := regexp.MustCompile(`\$\[([^\]]*)\]|\$\{([^}]*)\}|\$(\w+)`)
	value = setting.Replace(expression, value, func(groups []string) string {
		text := groups[0]
		if known, ok := builtIn[groups[2]+groups[3]]; ok {
			text = known
		} else if groups[3] != "" || !regexp.MustCompile(`yy|mm|dd|hh|mi|ss`).MatchString(text) {
			return text
		}
		if scheduled.IsZero() {
			err = errors.New("counts from the scheduled time, which --scheduled-at gives")
			return text
		}
		result, failure := timeExpression(text[2:len(text)-1], scheduled, text[1] == '{')
		if failure != nil {
			err = fmt.Errorf("has a time expression that kjob cannot read: %w", failure)
		}
		return result
	})
	return value, err
}

const offsetSyntax = `(?:[+-]\s*\d+(?:\s*[*/]\s*\d+)*\s*)*`

// timeExpression evaluates what is between the brackets of $[...] or, for the business date, ${...}.
func timeExpression(text string, at time.Time, business bool) (string, error) {
	text = strings.TrimSpace(text)
	if business {
		at = at.AddDate(0, 0, -1)
	}
	var pattern, offset string
	unit := "dd"
	if parts := regexp.MustCompile(`^add_months\((.*),\s*([+-]?)(.*)\)$`).FindStringSubmatch(text); parts != nil {
		pattern, offset, unit = parts[1], parts[2]+parts[3], "mm"
		if parts[2] == "" {
			offset = "+" + offset
		}
	} else {
		parts = regexp.MustCompile(`(?s)^(.*?)\s*(` + offsetSyntax + `)$`).FindStringSubmatch(text)
		pattern, offset = parts[1], parts[2]
		switch {
		case !business || strings.Contains(pattern, "dd"):
		case strings.Contains(pattern, "mm"):
			unit = "mm"
		default:
			unit = "yyyy"
		}
	}
	amount, err := sum(offset)
	if err == nil {
		at, err = shift(at, amount, unit)
	}
	if err != nil {
		return "", err
	}
	return format(at, pattern, business)
}

// sum adds up terms such as -1/24 and +7*2, exactly.
func sum(text string) (*big.Rat, error) {
	if len(text) > 100 || !regexp.MustCompile(`^`+offsetSyntax+`$`).MatchString(text) {
		return nil, errors.New("an offset is written like -1, +7*2 or -1/24")
	}
	total, term := new(big.Rat), new(big.Rat)
	for _, token := range regexp.MustCompile(`([-+*/])\s*0*(\d+)`).FindAllStringSubmatch(text, -1) {
		n, _ := new(big.Rat).SetString(token[2]) // the pattern matched only digits
		switch token[1] {
		case "*":
			term.Mul(term, n)
		case "/":
			if n.Sign() == 0 {
				return nil, errors.New("it divides by zero")
			}
			term.Quo(term, n)
		default:
			total.Add(total, term)
			if token[1] == "-" {
				n.Neg(n)
			}
			term = n
		}
	}
	return total.Add(total, term), nil
}

// shift moves whole days and months by the calendar, and parts of a day by the clock.
func shift(at time.Time, amount *big.Rat, unit string) (time.Time, error) {
	const day = 24 * 60 * 60
	if size, _ := amount.Float64(); size > 1e5 || size < -1e5 || unit != "dd" && !amount.IsInt() {
		return at, errors.New("its offset is too large, or is a part of a month or a year")
	}
	seconds := new(big.Int).Quo(new(big.Int).Mul(amount.Num(), big.NewInt(day)), amount.Denom()).Int64()
	whole := int(seconds / day)
	switch unit {
	case "dd":
		return at.AddDate(0, 0, whole).Add(time.Duration(seconds%day) * time.Second), nil
	case "yyyy":
		whole *= 12
	}
	moved := at.AddDate(0, whole, 0)
	if moved.Day() != at.Day() { // the month is shorter: its last day
		moved = moved.AddDate(0, 0, -moved.Day())
	}
	return moved, nil
}

func format(at time.Time, pattern string, business bool) (text string, err error) {
	layouts := map[string]string{"yyyy": "2006", "yy": "06", "mm": "01", "dd": "02", "hh24": "15", "hh12": "03", "hh": "03", "mi": "04", "ss": "05"}
	text = regexp.MustCompile(`yyyy|yy|mm|dd|hh24|hh12|hh|mi|ss|[a-zA-SU-Z]`).ReplaceAllStringFunc(pattern, func(token string) string {
		if layouts[token] == "" {
			err = errors.New("its tokens are yyyy, yy, mm, dd, hh24, hh12, mi and ss")
		} else if business && !slices.Contains([]string{"yyyy", "yy", "mm", "dd"}, token) {
			err = errors.New("${...} is a date; hours, minutes and seconds need $[...]")
		}
		return at.Format(layouts[token])
	})
	return text, err
}
