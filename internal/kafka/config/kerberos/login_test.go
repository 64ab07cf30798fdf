package kerberos

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"

	"kpipe/internal/app"
)

func write(t *testing.T, files map[string]string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestIncludesAreFollowedAndTheFirstValueWins(t *testing.T) {
	dir := write(t, map[string]string{
		"krb5.conf": "includedir d\nincludedir gone\ninclude krb5.conf\n[libdefaults]\ndefault_realm = LATE\n[realms]\nR =\n{\nkdc = [::1]\n}\n",
		"d/a":       "[libdefaults]\ndefault_realm = R # ours\ndefault_tkt_enctypes = aes -aes-sha2 rc4\n[realms]\nR = {\nkdc = 127.0.0.1:750\n}",
		"d/a.bak":   "[realms]\nnot a relation",
	})
	p, err := readProfile(new(app.Files), filepath.Join(dir, "krb5.conf"))
	if err != nil {
		t.Fatal(err)
	}
	c, err := p.config()
	if err != nil {
		t.Fatal(err)
	}
	if c.LibDefaults.DefaultRealm != "R" || !slices.Equal(c.Realms[0].KDC, []string{"127.0.0.1:750", "[::1]:88"}) ||
		!slices.Equal(c.LibDefaults.DefaultTktEnctypeIDs, []int32{18, 17, 23}) {
		t.Errorf("got %+v", c)
	}
}

func keytabOf(t *testing.T, cipher int32, names ...string) string {
	t.Helper()
	keys := keytab.New()
	for i, name := range names {
		if err := keys.AddEntry(name, "R", "password", time.Now(), 1, etypeID.AES128_CTS_HMAC_SHA1_96); err != nil {
			t.Fatal(err)
		}
		keys.Entries[i].Key.KeyType, keys.Entries[i].Key.KeyValue = cipher, []byte("s3cr3t..")
	}
	data, err := keys.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestUnusableFilesAreRefusedByName(t *testing.T) {
	const conf = "[libdefaults]\ndns_lookup_kdc = false\n"
	aes := keytabOf(t, etypeID.AES128_CTS_HMAC_SHA1_96, "a", "b")
	for want, files := range map[string]map[string]string{
		"only single DES keys":                        {"conf": conf, "keytab": keytabOf(t, etypeID.DES_CBC_MD5, "a")},
		"holds a@R, b@R: choose one with --principal": {"conf": conf, "keytab": aes},
		"is not a keytab, or is damaged":              {"conf": conf, "keytab": aes[:len(aes)-9]},
		"allows no supported encryption type":         {"conf": conf + "default_tkt_enctypes = des-cbc-md5"},
		"conf: line 3: expected one [section]":        {"conf": conf + "[realms] R = { kdc = k }"},
	} {
		dir := write(t, files)
		_, err := New(new(app.Files), Options{Config: filepath.Join(dir, "conf"), UseKeytab: true, Keytab: filepath.Join(dir, "keytab"), Log: slog.New(slog.DiscardHandler)})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
