package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/xrash/smetrics"
)

// A missing backslash leaves a piece of a value on a line of its own, and an extra one joins
// two properties. Either may put a secret where a message would quote it.

// unknownError describes a property that is not known, and that follows those before.
func unknownError(given Property, before []Property) error {
	if strings.HasPrefix(given.Name, "KafkaClient") {
		return fmt.Errorf("%s is a JAAS file, not a properties file: give it as -X java.security.auth.login.config=FILE", given.Origin)
	}
	if shown := describeLine(given, before); shown != given.Name {
		return fmt.Errorf("%s: %s is not a known NAME=VALUE; if it continues the line above, end that line with a backslash", given.Origin, shown)
	}
	name := strings.ToLower(given.Name)
	distance := func(known string) int {
		if strings.HasSuffix(name, "."+known) || strings.HasSuffix(known, "."+name) && strings.HasPrefix(known, "sasl.") {
			return 1 // as with consumer.group.id, or username
		}
		return smetrics.WagnerFischer(name, known, 1, 1, 1)
	}
	nearest := slices.MinFunc(knownNames(), func(a, b string) int { return distance(a) - distance(b) })
	return fmt.Errorf("%s: unknown property %s; the nearest known name is %s", given.Origin, given.Name, nearest)
}

// describeLine gives a property's name, or only its place if the name may be a piece of a secret.
func describeLine(p Property, before []Property) string {
	var above string
	if n := len(before); n > 0 && before[n-1].Origin == p.Origin && isKnown(before[n-1].Name) {
		above = before[n-1].Name
	}
	isPair := regexp.MustCompile(`^[\w.-]{1,60}$`).MatchString(p.Name) && strings.Trim(p.Value, `="; `) != ""
	afterSecret := regexp.MustCompile(`password|secret|jaas|auth\.|\.key$|\.pem$`).MatchString(above)
	switch {
	case isPair && (!afterSecret || strings.Contains(p.Name, ".")):
		return p.Name
	case above != "":
		return "the line after " + above
	}
	return "a line"
}

// checkJoined refuses a value that contains another property, which would be ignored.
func checkJoined(p Property) error {
	if !strings.Contains(p.Value, "=") || p.Name == "sasl.jaas.config" { // its options are pairs too, and its parser checks them
		return nil
	}
	packed := strings.Join(strings.Fields(p.Value), "")
	for _, name := range knownNames() {
		if strings.Contains(name, ".") && strings.Contains(packed, name+"=") {
			return p.errorf("its value runs on into %s: give each property a line, or an -X, of its own, and end no line with a stray backslash", name)
		}
	}
	return nil
}
