package kerberos

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"

	"kpipe/internal/app"
)

func (l *Login) fromKeytab() (*client.Client, error) {
	path := cmp.Or(l.options.Keytab, os.Getenv("KRB5_CLIENT_KTNAME"), os.Getenv("KRB5_KTNAME"), l.profile.defaults["default_keytab_name"], "/etc/krb5.keytab")
	path = strings.TrimPrefix(path, "FILE:")
	keys, err := ReadKeytab(l.files, path)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range keys.Entries {
		names = append(names, entry.Principal.String())
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	principal := l.options.Principal
	held := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !isPrincipal(name, principal) })
	switch {
	case len(names) == 0:
		return nil, fmt.Errorf("the keytab %s holds no keys", path)
	case len(held) == 0:
		return nil, fmt.Errorf("the principal %s is not in the keytab %s, which holds %s", principal, path, strings.Join(names, ", "))
	case len(held) > 1:
		return nil, fmt.Errorf("the keytab %s holds %s: choose one with --principal", path, strings.Join(held, ", "))
	}
	principal = held[0]

	var ciphers []int32
	for i, entry := range keys.Entries {
		// gokrb5 picks the key with the latest time, but it is the version that counts.
		keys.Entries[i].Timestamp = time.Unix(int64(entry.KVNO), 0)
		if entry.Principal.String() == principal {
			ciphers = append(ciphers, entry.Key.KeyType)
		}
	}
	if slices.Max(ciphers) <= etypeID.DES_CBC_RAW {
		return nil, fmt.Errorf("the keytab %s has only single DES keys (des-cbc-crc, des-cbc-md5) for %s; DES is broken and not supported, so ask for a keytab with AES keys", path, principal)
	}
	// Ask only for what the keytab can decrypt.
	config := *l.config
	config.LibDefaults.DefaultTktEnctypeIDs = slices.DeleteFunc(slices.Clone(config.LibDefaults.DefaultTktEnctypeIDs),
		func(id int32) bool { return !slices.Contains(ciphers, id) })
	if len(config.LibDefaults.DefaultTktEnctypeIDs) == 0 {
		return nil, fmt.Errorf("no key of %s in the keytab %s has an encryption type that is supported and that %s allows: ask for AES keys", principal, path, l.profile.name)
	}
	at := strings.LastIndex(principal, "@")
	user, realm := principal[:at], principal[at+1:]
	if len(l.profile.kdcs[realm]) == 0 && !config.LibDefaults.DNSLookupKDC {
		return nil, l.noKDC(realm)
	}
	l.source = "the keytab " + path
	return client.NewWithKeytab(user, realm, keys, &config, l.clientSettings()...), nil
}

// isPrincipal reports whether name is the wanted one, which may lack its realm or be empty.
func isPrincipal(name, wanted string) bool {
	return wanted == "" || name == wanted || strings.HasPrefix(name, wanted+"@")
}

// ReadKeytab reads a keytab file.
func ReadKeytab(files *app.Files, path string) (*keytab.Keytab, error) {
	keys := keytab.New()
	return keys, readBinary(files, path, "keytab", keys.Unmarshal)
}

// readBinary hides the parser's errors, which quote keys, and its panics on a cut file.
func readBinary(files *app.Files, path, kind string, parse func([]byte) error) (err error) {
	data, err := files.ReadConfig(path)
	if err != nil {
		return fmt.Errorf("reading the %s: %w", kind, err)
	}
	defer func() {
		if recover() != nil || err != nil {
			err = fmt.Errorf("%s is not a %s, or is damaged", path, kind)
		}
	}()
	return parse(slices.Clip(data))
}
