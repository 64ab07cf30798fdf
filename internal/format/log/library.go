package log

import (
	"fmt"
	"maps"
	"strings"

	"github.com/elastic/go-grok/patterns"
)

// A definition is what a pattern's name stands for.
type definition struct {
	pattern  string
	boundary *boundary
}

// library returns Elastic's patterns, corrected where they take only a part of a value, or more than it.
func library() map[string]definition {
	all := map[string]string{}
	for _, some := range []map[string]string{
		patterns.Default, patterns.AWS, patterns.Bind9, patterns.Bro, patterns.Exim, patterns.HAProxy, patterns.Httpd,
		patterns.Firewalls, patterns.Java, patterns.Junos, patterns.Maven, patterns.MCollective, patterns.MongoDB,
		patterns.PostgreSQL, patterns.Rails, patterns.Redis, patterns.Ruby, patterns.Squid, patterns.Syslog,
	} {
		maps.Copy(all, some)
	}
	definitions := map[string]definition{}
	for name, pattern := range all {
		definitions[name] = definition{pattern: corrections.Replace(pattern)}
	}
	for name, pattern := range replacements {
		definitions[name] = definition{pattern: pattern}
	}
	for b, names := range boundaries {
		for name := range strings.FieldsSeq(names) {
			definitions[name] = definition{definitions[name].pattern, b}
		}
	}
	return definitions
}

// corrections apply to the text of Elastic's patterns.
var corrections = strings.NewReplacer(
	`"(?:-|%{DATA:`, `"(?:-|%{QUOTED_DATA:`, // it ended at an escaped quote
	`(?:-|`, `(?:%{NO_VALUE}|`, // it took the start of -5 for a missing value
	`(?::[^@]*)?@`, `(?::[^@/\s]*)?@`, // a port began a password that ran to any later @
	`%{URIPATH:`, `%{REQUEST_PATH:`,
	`%{URIQUERY:`, `%{REQUEST_QUERY:`,
	`duration %{TIME:`, `duration %{ELAPSED_TIME:`,
	`(?:%{WORD}\s*)*`, `(?:%{WORD}(?:-%{WORD})*\s*)*`, // TCP Reset-I
	`(?::A-Fa-f0-9{2}:A-Fa-f0-9{2})`, `(?::[A-Fa-f0-9]{2}:[A-Fa-f0-9]{2})`,
	`\\s*%{DATA:[cisco`, `\[\s*%{DATA:cisco`,
)

const (
	hostLabel = `_?[\d` + letters + `][\d` + letters + `-]*`
	pathPart  = `[\pL\pN\pM_%!$@:.,+~=/-]`
	uriPart   = `\pL\pN\pM$.+!*'(){},~:;=@#%&_/-`
)

// replacements take the place of Elastic's patterns of the same name.
var replacements = map[string]string{
	"WORD":        `[\w` + letters + `]+`,
	"BASE10NUM":   `[+-]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][+-]?\d+)?`,
	"BASE16NUM":   `[+-]?(?:0[xX])?[[:xdigit:]]+`,
	"BASE16FLOAT": `%{BASE16NUM}(?:\.[[:xdigit:]]*)?(?:[pP][+-]?\d+)?`,

	"IPV6": ipv6() + `(?:%\w+(?:[.-]\w+)*)?`,
	// An underscore ends a host name only if the pattern asks for one next.
	"HOSTNAME":       hostLabel + `(?:\.` + hostLabel + `)*(?:_[\w.` + letters + `-]*?)??\.?`,
	"USERNAME":       `[\w.` + letters + `-]+`,
	"EMAILLOCALPART": `[\w` + letters + `][\w.+=/'%&#!$*^~` + letters + `-]*`,

	"UNIXPATH": `/` + pathPart + `*(?:[#&]\w` + pathPart + `*)*`,
	"WINPATH":  `[A-Za-z]+:(?:\\[^\\?*<>:"|\x00-\x1f]*)+`,
	"URIHOST":  `(?:\[%{IPV6}\]|%{IPORHOST})(?::%{NONNEGINT})?`,
	"URIPATH":  `/(?:[` + uriPart + `]|\[[` + uriPart + `]*\])*`,
	"URIQUERY": `[|?\[\]<>^` + uriPart + `]*`,
	"URI":      `%{URIPROTO}://(?:(?:[\w.%+~-]*(?::[^@/\s]*)?@)?%{URIHOST}%{URIPATH}?|%{URIPATH})(?:[?#]%{URIQUERY})?`,
	"URN":      `urn:[0-9A-Za-z][0-9A-Za-z-]{0,31}:[\w()+,.:=@;$!*'/?#%&~-]+`,

	"DATE":             `%{DATE_US}|%{DATE_EU}|\d{4}[./-]%{MONTHNUM}[./-]%{MONTHDAY}`,
	"ISO8601_TIMEZONE": `[Zz]|[+-]%{HOUR}:?%{MINUTE}|[+-](?:0\d|1[0-4])`,
	"TZ":               `[CEW]EST|[PMACE][SED]T|UTC|GMT`,
	"SYSLOG5424SD":     `(?:\[(?:[^\]"]|"(?:\\.|[^"\\])*")*\])+|\[%{DATA}\]+`,

	// For the corrections.
	"NO_VALUE":      `-`,
	"QUOTED_DATA":   `(?:\\.|[^\\])*?`,
	"REQUEST_PATH":  `/[^\s"?]*`,
	"REQUEST_QUERY": `[^\s"]*`,
	"ELAPSED_TIME":  `\d+:%{MINUTE}(?::%{SECOND})?`,
}

// ipv6 lists the longer forms first, so that an address keeps the IPv4 address at its end.
func ipv6() string {
	forms := []string{`(?:H:){6}%{IPV4}`, `(?:H:){7}H`, `(?:H:){7}:`, `(?:H:){6}:(?:H)?`}
	for before := 5; before >= 0; before-- {
		head := fmt.Sprintf(`(?:H:){%d}:`, before)
		if before == 0 {
			head = "::"
		}
		forms = append(forms, fmt.Sprintf(`%s(?:(?:H:){0,%d}%%{IPV4}|H(?::H){0,%d})?`, head, 5-before, 6-before))
	}
	return "(?:" + strings.ReplaceAll(strings.Join(forms, "|"), "H", `[[:xdigit:]]{1,4}`) + ")"
}
