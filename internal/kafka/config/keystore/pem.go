package keystore

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

func isPEM(data []byte) bool { return bytes.Contains(data, []byte("-----BEGIN ")) }

func openPEM(data []byte, password string, withKeys bool) (c contents, err error) {
	// A properties file joins continued lines, so PEM text arrives there without its line breaks.
	data = regexp.MustCompile(`\s*(-----(BEGIN|END) [A-Z0-9 ]+-----)\s*`).ReplaceAll(data, []byte("\n$1\n"))
	for blocks := bytes.Count(data, []byte("-----BEGIN ")); blocks > 0; blocks-- {
		var block *pem.Block
		block, data = pem.Decode(data)
		if block == nil {
			return c, errors.New("damaged PEM text")
		}
		switch {
		case block.Type == "CERTIFICATE":
			if err := c.addCertificate(block.Bytes); err != nil && withKeys {
				return c, fmt.Errorf("certificate %d: %w", len(c.certificates)+1, err)
			}
		case withKeys && strings.HasSuffix(block.Type, "PRIVATE KEY"):
			key, err := parseKey(block, password)
			if err != nil {
				return c, err
			}
			c.keys = append(c.keys, key)
		}
	}
	return c, nil
}

func parseKey(block *pem.Block, password string) (key crypto.PrivateKey, err error) {
	if block.Type == "ENCRYPTED PRIVATE KEY" {
		return decryptPKCS8(block.Bytes, password)
	}
	der := block.Bytes
	encrypted := block.Headers["DEK-Info"] != ""
	if encrypted {
		//nolint:staticcheck // OpenSSL's old encryption is weak, but such keys exist and are only read here
		if der, err = x509.DecryptPEMBlock(block, []byte(password)); err != nil {
			return nil, ErrKeyPassword
		}
	}
	switch block.Type {
	case "RSA PRIVATE KEY":
		key, err = x509.ParsePKCS1PrivateKey(der)
	case "EC PRIVATE KEY":
		key, err = x509.ParseECPrivateKey(der)
	default:
		key, err = x509.ParsePKCS8PrivateKey(der)
	}
	if err != nil && encrypted {
		return nil, ErrKeyPassword
	} else if err != nil {
		return nil, errors.New("the private key is damaged, or is not RSA, EC or Ed25519")
	}
	return key, nil
}
