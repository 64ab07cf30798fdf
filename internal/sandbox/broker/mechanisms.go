package broker

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"hash"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

var errCredentials = errors.New("invalid username or password")

// plain accepts RFC 4616 logins.
func plain(users []User) step {
	return func(message []byte) ([]byte, step, error) {
		parts := strings.Split(string(message), "\x00")
		if len(parts) != 3 || !slices.Contains(users, User{parts[1], parts[2]}) {
			return nil, nil, errCredentials
		}
		return []byte{}, nil, nil
	}
}

// scram accepts RFC 5802 logins.
func scram(users []User, newHash func() hash.Hash) step {
	const iterations = 4096
	encode := base64.StdEncoding.EncodeToString
	mac := func(key []byte, text string) []byte {
		h := hmac.New(newHash, key)
		h.Write([]byte(text))
		return h.Sum(nil)
	}
	return func(message []byte) ([]byte, step, error) {
		parts := strings.Split(string(message), ",") // flag, authorization id, n=user, r=nonce, extensions
		if len(parts) < 4 {
			return nil, nil, errProtocol
		}
		name := strings.NewReplacer("=2C", ",", "=3D", "=").Replace(strings.TrimPrefix(parts[2], "n="))
		user := slices.IndexFunc(users, func(u User) bool { return u.Name == name })
		if user < 0 {
			return nil, nil, errCredentials
		}
		salt := []byte(rand.Text())
		challenge := fmt.Sprintf("%s%s,s=%s,i=%d", parts[3], rand.Text(), encode(salt), iterations)
		return []byte(challenge), func(message []byte) ([]byte, step, error) {
			salted, err := pbkdf2.Key(newHash, users[user].Password, salt, iterations, newHash().Size())
			if err != nil {
				return nil, nil, err
			}
			final, proof, _ := strings.Cut(string(message), ",p=")
			transcript := strings.Join(parts[2:], ",") + "," + challenge + "," + final
			key, stored := mac(salted, "Client Key"), newHash()
			stored.Write(key)
			subtle.XORBytes(key, key, mac(stored.Sum(nil), transcript))
			if proof != encode(key) {
				return nil, nil, errCredentials
			}
			return []byte("v=" + encode(mac(mac(salted, "Server Key"), transcript))), nil, nil
		}, nil
	}
}

// iam accepts MSK's OAUTHBEARER tokens, which are presigned URLs. It checks the
// action, the access key id and the expiry, but not the signature.
func iam(keys []string) step {
	return func(message []byte) ([]byte, step, error) {
		_, token, _ := strings.Cut(string(message), "auth=Bearer ")
		token, _, _ = strings.Cut(token, "\x01")
		text, _ := base64.RawURLEncoding.DecodeString(token)
		signed, err := url.Parse(string(text))
		if err != nil {
			return nil, nil, errors.New("malformed token")
		}
		query := signed.Query()
		key, _, _ := strings.Cut(query.Get("X-Amz-Credential"), "/")
		issued, _ := time.Parse("20060102T150405Z", query.Get("X-Amz-Date"))
		seconds, _ := strconv.Atoi(query.Get("X-Amz-Expires"))
		if query.Get("Action") != "kafka-cluster:Connect" || query.Get("X-Amz-Signature") == "" ||
			!slices.Contains(keys, key) || time.Since(issued) > time.Duration(seconds)*time.Second {
			return nil, nil, errors.New("access denied")
		}
		return []byte{}, nil, nil
	}
}
