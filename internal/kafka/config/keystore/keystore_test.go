package keystore

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"path/filepath"
	"slices"
	"testing"
	"time"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"

	"kpipe/internal/sandbox/broker"
)

func TestADamagedStoreIsRefusedOrGivesTheSameKey(t *testing.T) {
	const password = "s3cr3t"
	dir := t.TempDir()
	if err := broker.WriteCertificates(dir, time.Now()); err != nil {
		t.Fatal(err)
	}
	pair, err := tls.LoadX509KeyPair(filepath.Join(dir, "client.pem"), filepath.Join(dir, "client.key"))
	if err != nil {
		t.Fatal(err)
	}
	plain, plainErr := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	p12, p12Err := pkcs12.Modern.WithIterations(2).Encode(pair.PrivateKey, pair.Leaf, nil, password)
	encrypted, encryptedErr := pkcs8.MarshalPrivateKey(pair.PrivateKey, []byte(password),
		&pkcs8.Opts{Cipher: pkcs8.AES256CBC, KDFOpts: pkcs8.PBKDF2Opts{SaltSize: 8, IterationCount: 2, HMACHash: crypto.SHA256}})
	var java bytes.Buffer
	store := jks.New()
	entry := jks.PrivateKeyEntry{PrivateKey: plain, CertificateChain: []jks.Certificate{{Type: "X509", Content: pair.Leaf.Raw}}}
	if err := errors.Join(plainErr, p12Err, encryptedErr, store.SetPrivateKeyEntry("a", entry, []byte(password)), store.Store(&java, []byte(password))); err != nil {
		t.Fatal(err)
	}
	asPEM := func(key []byte) []byte {
		return slices.Concat(pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: key}),
			pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Leaf.Raw}))
	}
	for name, c := range map[string]struct {
		data []byte
		file func([]byte) []byte
	}{"JKS": {java.Bytes(), bytes.Clone}, "PKCS#12": {p12, bytes.Clone}, "PKCS#8": {encrypted, asPEM}} {
		read := func(data []byte) error {
			got, err := Identities(c.file(data), password, "")
			if err == nil && !pair.PrivateKey.(*ecdsa.PrivateKey).Equal(got[0].PrivateKey) {
				t.Errorf("%s: %x gives another key", name, data)
			}
			return err
		}
		if err := read(c.data); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		for i := range c.data {
			if read(c.data[:i]) == nil {
				t.Errorf("%s: the first %d bytes were accepted", name, i)
			}
			for _, bit := range []byte{0x01, 0x08, 0x80} {
				flipped := bytes.Clone(c.data)
				flipped[i] ^= bit
				_ = read(flipped) // not every byte counts
			}
		}
	}
}
