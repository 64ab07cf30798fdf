package test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"kpipe/internal/sandbox/broker"
	"kpipe/internal/stream"
)

func init() {
	register("registry-add SUBJECT FILE [IMPORT=SUBJECT...]", func(s *script, args []string) {
		schema := sr.Schema{Schema: s.ReadFile(args[1])}
		if strings.HasSuffix(args[1], ".proto") {
			schema.Type = sr.TypeProtobuf
		} else if strings.HasSuffix(args[1], ".json") {
			schema.Type = sr.TypeJSON
		}
		for _, reference := range args[2:] {
			name, subject, _ := strings.Cut(reference, "=")
			schema.References = append(schema.References, sr.SchemaReference{Name: name, Subject: subject, Version: 1})
		}
		_, _, err := s.box.Registry.RegisterSchema(args[0], schema)
		s.Check(err)
	})
	register("registry-show SUBJECT", func(s *script, args []string) {
		for version := 1; ; version++ {
			found, ok := s.box.Registry.GetSchema(args[0], version)
			if !ok {
				return
			}
			_, _ = fmt.Fprintln(s.Stdout(), strings.TrimSpace(found.Schema.Schema))
			for _, r := range found.References {
				_, _ = fmt.Fprintf(s.Stdout(), "refers to %s as version %d of %s\n", r.Name, r.Version, r.Subject)
			}
		}
	})
	register("registry-fail STATUS TIMES", func(s *script, args []string) {
		status, left := s.number(args[0]), new(atomic.Int64)
		left.Store(int64(s.number(args[1])))
		s.box.Registry.ClearInterceptors()
		s.box.Registry.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
			if left.Add(-1) < 0 {
				return false
			}
			w.WriteHeader(status)
			return true
		})
	})
	register("registry-require AUTHORIZATION", func(s *script, args []string) {
		s.box.Registry.ClearInterceptors()
		s.box.Registry.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			if r.Header.Get("Authorization") == args[0] {
				return false
			}
			user, password, _ := r.BasicAuth()
			http.Error(w, fmt.Sprintf(`{"error_code":401,"message":"no login %s:%s"}`, user, password), http.StatusUnauthorized)
			return true
		})
	})
	register("registry-tls", registryTLS)
	register("registry-stop", func(s *script, _ []string) { s.box.Registry.Close() })
	register("unhex FILE...", func(s *script, args []string) {
		for _, name := range args {
			text := regexp.MustCompile(`hex\([0-9a-f ]*\)`).ReplaceAllStringFunc(s.ReadFile(name), func(call string) string {
				b, err := hex.DecodeString(strings.ReplaceAll(call[4:len(call)-1], " ", ""))
				s.Check(err)
				return string(stream.AppendBase64(nil, b))
			})
			s.Check(os.WriteFile(s.MkAbs(name), []byte(text), 0o600))
		}
	})
}

func registryTLS(s *script, _ []string) {
	s.Check(broker.WriteCertificates(s.MkAbs("."), time.Now().Add(time.Hour), "127.0.0.1"))
	pair, err := tls.LoadX509KeyPair(s.MkAbs("server.pem"), s.MkAbs("server.key"))
	s.Check(err)
	authority := x509.NewCertPool()
	authority.AppendCertsFromPEM([]byte(s.ReadFile("ca.pem")))
	server := httptest.NewUnstartedServer(s.box.Registry.Handler())
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, ClientCAs: authority, ClientAuth: tls.RequireAndVerifyClientCert}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	s.Defer(server.Close)
	s.Setenv("KPIPE_REGISTRY", server.URL)
}
