package kerberos

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/jcmturner/gokrb5/v8/config"

	"kpipe/internal/app"
)

// A profile is krb5.conf with its includes followed. gokrb5's own parser skips
// includes, lets a later section replace an earlier one, and refuses values
// that MIT takes, so it is handed only the few settings that it acts on.
type profile struct {
	files    *app.Files
	name     string
	defaults map[string]string   // the first value wins, as in MIT's library
	kdcs     map[string][]string // by realm
	domains  map[string]string
	seen     map[string]bool
}

// readProfile reads the named file, or else those in KRB5_CONFIG or /etc/krb5.conf, which may be missing.
func readProfile(files *app.Files, path string) (*profile, error) {
	p := &profile{files: files,
		name:     cmp.Or(path, os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf"),
		defaults: map[string]string{}, kdcs: map[string][]string{}, domains: map[string]string{}, seen: map[string]bool{},
	}
	if path != "" {
		return p, p.read(path)
	}
	for _, path := range filepath.SplitList(p.name) {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := p.read(path); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *profile) read(path string) error {
	if p.seen[path] {
		return nil
	}
	p.seen[path] = true
	text, err := p.files.ReadConfig(path)
	if err != nil {
		return err
	}
	var place []string // the section, then each open group
	var lastName string
	for i, line := range strings.Split(string(text), "\n") {
		line = strings.TrimSpace(line)
		name, value, isRelation := strings.Cut(line, "=")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		switch words := strings.Fields(line); {
		case line == "" || line[0] == '#' || line[0] == ';':
		case len(words) > 1 && (words[0] == "include" || words[0] == "includedir"):
			err = p.include(filepath.Dir(path), strings.TrimSpace(line[len(words[0]):]), words[0] == "includedir")
		case line[0] == '[' && strings.Contains(line, "]") && !isRelation:
			place = []string{line[1:strings.Index(line, "]")]}
		case len(place) == 0: // MIT skips whatever stands before the first section
		case line[0] == '}' && len(place) > 1:
			place = place[:len(place)-1]
		case line == "{":
			place = append(place, lastName)
		case isRelation && strings.HasPrefix(value, "{") && !strings.Contains(value, "="):
			place = append(place, name)
		case isRelation && line[0] != '[' && !strings.HasPrefix(value, "{"):
			lastName = name
			p.set(place, name, value)
		default:
			err = errors.New("expected one [section], NAME = VALUE or brace on each line")
		}
		if err != nil {
			return fmt.Errorf("%s: line %d: %w", path, i+1, err)
		}
	}
	return nil
}

func (p *profile) include(base, path string, isDir bool) error {
	if !filepath.IsAbs(path) {
		path = filepath.Join(base, path)
	}
	if !isDir {
		return p.read(path)
	}
	// A file copied from a server often names that server's folder of snippets.
	files, err := os.ReadDir(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	included := regexp.MustCompile(`^([\w-]+|[^.].*\.conf)$`)
	for _, file := range files {
		if !file.IsDir() && included.MatchString(file.Name()) {
			if err := p.read(filepath.Join(path, file.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *profile) set(place []string, name, value string) {
	value, _, _ = strings.Cut(value, " #")
	value = strings.Trim(value, "\" \t")
	switch {
	case len(place) == 1 && place[0] == "libdefaults":
		p.defaults[name] = cmp.Or(p.defaults[name], value)
	case len(place) == 1 && place[0] == "domain_realm":
		name = strings.ToLower(name)
		p.domains[name] = cmp.Or(p.domains[name], value)
	case len(place) == 2 && place[0] == "realms" && name == "kdc":
		value = strings.TrimPrefix(strings.TrimPrefix(value, "tcp/"), "udp/")
		if _, _, err := net.SplitHostPort(value); err != nil {
			value = net.JoinHostPort(strings.Trim(value, "[]"), "88")
		}
		p.kdcs[place[1]] = append(p.kdcs[place[1]], value)
	}
}

// isOn reads a switch that is on by default.
func (p *profile) isOn(name string) bool {
	return !slices.Contains([]string{"false", "no", "n", "off", "0", "nil"}, strings.ToLower(p.defaults[name]))
}

func (p *profile) config() (*config.Config, error) {
	text := "[libdefaults]\n"
	for _, name := range []string{"default_realm", "ticket_lifetime", "renew_lifetime", "clockskew", "udp_preference_limit"} {
		if value := p.defaults[name]; value != "" {
			text += name + " = " + value + "\n"
		}
	}
	for _, name := range []string{"default_tkt_enctypes", "default_tgs_enctypes"} {
		text += name + " = " + expandCiphers(cmp.Or(p.defaults[name], p.defaults["permitted_enctypes"], "DEFAULT")) + "\n"
	}
	c, err := config.NewFromString(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.name, err)
	}
	if len(c.LibDefaults.DefaultTktEnctypeIDs) == 0 || len(c.LibDefaults.DefaultTGSEnctypeIDs) == 0 {
		return nil, fmt.Errorf("%s allows no supported encryption type (single DES is not one): add aes256-cts to its enctypes", p.name)
	}
	c.LibDefaults.DNSLookupKDC = p.isOn("dns_lookup_kdc") && (p.defaults["dns_lookup_kdc"] != "" || p.isOn("dns_fallback"))
	c.DomainRealm = p.domains
	for _, realm := range slices.Sorted(maps.Keys(p.kdcs)) {
		c.Realms = append(c.Realms, config.Realm{Realm: realm, KDC: p.kdcs[realm]})
	}
	return c, nil
}

// expandCiphers spells out MIT's families of encryption types, and its + and - prefixes.
func expandCiphers(list string) string {
	aes := []string{"aes256-cts-hmac-sha1-96", "aes128-cts-hmac-sha1-96", "aes256-cts-hmac-sha384-192", "aes128-cts-hmac-sha256-128"}
	des3, rc4 := []string{"des3-cbc-sha1-kd"}, []string{"arcfour-hmac"}
	families := map[string][]string{
		"default": slices.Concat(aes, des3, rc4), "aes": aes, "aes-sha1": aes[:2], "aes-sha2": aes[2:],
		"aes256-cts": aes[:1], "aes128-cts": aes[1:2], "des3": des3, "des3-cbc-sha1": des3, "rc4": rc4, "rc4-hmac": rc4,
	}
	var names []string
	for _, item := range strings.Fields(strings.ToLower(strings.ReplaceAll(list, ",", " "))) {
		name := strings.TrimLeft(item, "+-")
		members := families[name]
		if members == nil {
			members = []string{name}
		}
		if item[0] == '-' {
			names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(members, name) })
		} else {
			names = append(names, members...)
		}
	}
	return strings.Join(names, " ")
}
