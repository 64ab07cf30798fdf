package keystore

import (
	"bytes"
	"crypto"
	"crypto/cipher"
	"crypto/des"
	"crypto/sha1"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/youmark/pkcs8"
)

func decryptPKCS8(der []byte, password string) (crypto.PrivateKey, error) {
	var encrypted struct {
		Scheme pkix.AlgorithmIdentifier
		Data   []byte
	}
	if _, err := asn1.Unmarshal(der, &encrypted); err != nil || len(encrypted.Data)%des.BlockSize != 0 {
		return nil, errors.New("the encrypted key is damaged")
	}
	// Kafka's Java client could long read only the older schemes, so its users were told to make
	// keys with openssl pkcs8 -v1 PBE-SHA1-3DES. The library knows only the newer.
	if encrypted.Scheme.Algorithm.String() == "1.2.840.113549.1.12.1.3" {
		return decryptTripleDES(encrypted.Scheme.Parameters.FullBytes, encrypted.Data, password)
	}
	key, err := pkcs8.ParsePKCS8PrivateKey(der, []byte(password))
	if err != nil && password != "" && strings.Contains(err.Error(), "support") {
		return nil, fmt.Errorf("%w; encrypt the key again with openssl pkcs8 -topk8 -v2 aes-256-cbc", err)
	} else if err != nil {
		return nil, ErrKeyPassword
	}
	return key, nil
}

func decryptTripleDES(parameters, data []byte, password string) (crypto.PrivateKey, error) {
	const forKey, forIV, maxRounds = 1, 2, 10_000_000
	var p struct {
		Salt   []byte
		Rounds int
	}
	if _, err := asn1.Unmarshal(parameters, &p); err != nil || len(p.Salt) == 0 || p.Rounds > maxRounds {
		return nil, errors.New("the encrypted key is damaged")
	}
	block, err := des.NewTripleDESCipher(derive(forKey, password, p.Salt, p.Rounds, 24))
	if err != nil {
		return nil, err
	}
	plain := make([]byte, len(data))
	cipher.NewCBCDecrypter(block, derive(forIV, password, p.Salt, p.Rounds, des.BlockSize)).CryptBlocks(plain, data)
	key, err := x509.ParsePKCS8PrivateKey(plain) // which leaves the padding unread
	if err != nil {
		return nil, ErrKeyPassword
	}
	return key, nil
}

// derive is the key derivation of RFC 7292, appendix B.2, with SHA-1.
func derive(purpose byte, password string, salt []byte, rounds, size int) []byte {
	const v = sha1.BlockSize
	fill := func(b []byte) []byte { return bytes.Repeat(b, v)[:(len(b)+v-1)/v*v] }
	var wide []byte
	for _, unit := range utf16.Encode([]rune(password + "\x00")) {
		wide = binary.BigEndian.AppendUint16(wide, unit)
	}
	input := slices.Concat(fill(salt), fill(wide))
	var out []byte
	for len(out) < size {
		sum := sha1.Sum(slices.Concat(fill([]byte{purpose}), input))
		for range rounds - 1 {
			sum = sha1.Sum(sum[:])
		}
		out = append(out, sum[:]...)
		for block := range slices.Chunk(input, v) {
			for i, carry := v-1, 1; i >= 0; i-- {
				carry += int(block[i]) + int(sum[i%len(sum)])
				block[i], carry = byte(carry), carry>>8
			}
		}
	}
	return out[:size]
}
