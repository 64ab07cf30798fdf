// Package kerberos logs in from a keytab or a ticket cache, keeps the login
// fresh, and says what to change when it fails.
package kerberos

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/twmb/franz-go/pkg/sasl"
	gssapi "github.com/twmb/franz-go/pkg/sasl/kerberos"

	"kpipe/internal/app"
)

// Options says where the credentials are. An empty path means Kerberos's default.
type Options struct {
	Config    string
	Principal string // if empty, that of the cache, or the keytab's only one
	Service   string
	UseCache  bool // tried first if both are set, as in Java
	Cache     string
	UseKeytab bool
	Keytab    string
	Timeout   time.Duration
	Log       *slog.Logger
}

// Login is the GSSAPI mechanism for franz-go. One serves all the connections of a process.
type Login struct {
	files   *app.Files
	options Options
	profile *profile
	config  *config.Config

	mu        sync.Mutex
	client    *client.Client
	principal string
	source    string              // the keytab or cache in use, for messages
	cache     *credentials.CCache // with our own renewals, which never reach the file
	renewal   *time.Timer
	worked    bool // a ticket was had before, so a failure may only mean stale credentials
}

// New reads and checks the files. It does not use the network.
func New(files *app.Files, o Options) (*Login, error) {
	profile, err := readProfile(files, o.Config)
	if err != nil {
		return nil, fmt.Errorf("Kerberos configuration: %w", err) //nolint:staticcheck // a proper noun
	}
	l := &Login{files: files, options: o, profile: profile}
	if l.config, err = profile.config(); err != nil {
		return nil, err
	}
	if o.Principal != "" && !strings.Contains(o.Principal, "@") && profile.defaults["default_realm"] != "" {
		l.options.Principal += "@" + profile.defaults["default_realm"]
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l, l.reload()
}

// Name implements sasl.Mechanism.
func (*Login) Name() string { return "GSSAPI" }

// Principal is who logs in.
func (l *Login) Principal() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.principal
}

// reload starts over from the files, which may have been replaced since they were last read.
func (l *Login) reload() error {
	var next *client.Client
	var err error
	if l.options.UseCache {
		next, err = l.fromCache()
	}
	if next == nil && l.options.UseKeytab {
		next, err = l.fromKeytab()
	}
	if err != nil {
		return err
	}
	if l.client != nil {
		l.client.Destroy()
	}
	l.client, l.principal = next, next.Credentials.CName().PrincipalNameString()+"@"+next.Credentials.Domain()
	l.options.Log.Debug("kerberos: read credentials", "principal", l.principal, "from", l.source, "config", l.profile.name)
	return nil
}

func (l *Login) clientSettings() []func(*client.Settings) {
	return []func(*client.Settings){
		client.DisablePAFXFAST(true), // Active Directory does not answer it
		client.Logger(slog.NewLogLogger(l.options.Log.With("from", "kerberos").Handler(), slog.LevelDebug)),
	}
}

// Authenticate implements sasl.Mechanism.
func (l *Login) Authenticate(ctx context.Context, address string) (sasl.Session, []byte, error) {
	ctx, cancel := context.WithTimeout(ctx, l.options.Timeout)
	defer cancel()
	type result struct {
		session sasl.Session
		token   []byte
		err     error
	}
	host := l.serviceHost(ctx, address)
	done := make(chan result, 1)
	go func() { // gokrb5 takes no context; its own timeouts end this
		session, token, err := l.authenticate(host)
		done <- result{session, token, err}
	}()
	select {
	case r := <-done:
		return r.session, r.token, r.err
	case <-ctx.Done():
		return nil, nil, fmt.Errorf("no KDC answered in time: check the kdc lines in %s (%s), and the firewall", l.profile.name, l.knownKDCs())
	}
}

func (l *Login) authenticate(host string) (sasl.Session, []byte, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	try := func() (sasl.Session, []byte, error) {
		l.options.Log.Debug("kerberos: getting a ticket", "principal", l.principal, "service", l.options.Service+"/"+host, "kdcs", l.knownKDCs())
		return gssapi.Auth{Client: l.client, Service: l.options.Service}.AsMechanism().Authenticate(context.Background(), host)
	}
	session, token, err := try()
	if err != nil && l.worked {
		l.options.Log.Debug("kerberos: logging in again", "error", err)
		if err := l.reload(); err != nil {
			return nil, nil, err
		}
		session, token, err = try()
	}
	if err != nil {
		l.options.Log.Debug("kerberos: no ticket", "error", err)
		return nil, nil, l.explain(err, host)
	}
	l.worked = true
	return session, token, nil
}

// serviceHost names the broker as its ticket does. Like Java and MIT, it looks up the name of an IP address.
func (l *Login) serviceHost(ctx context.Context, address string) string {
	host, _, _ := net.SplitHostPort(address)
	if net.ParseIP(host) != nil && l.profile.isOn("rdns") {
		if names, err := net.DefaultResolver.LookupAddr(ctx, host); err == nil && len(names) > 0 {
			host = names[0]
		}
	}
	return strings.ToLower(strings.TrimSuffix(host, "."))
}

func (l *Login) knownKDCs() string {
	var realms []string
	for realm, kdcs := range l.profile.kdcs {
		realms = append(realms, realm+" at "+strings.Join(kdcs, " and "))
	}
	slices.Sort(realms)
	return cmp.Or(strings.Join(realms, ", "), "none")
}

// explain matches the text, because gokrb5 flattens the KDC's errors into strings.
func (l *Login) explain(err error, host string) error {
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(err.Error(), phrase) })
	}
	realm := l.client.Credentials.Domain()
	switch {
	case says("KRB_AP_ERR_SKEW", "clock skew", "KDC_ERR_NEVER_VALID", "KRB_AP_ERR_TKT_NYV"):
		return fmt.Errorf("clock skew too great: this machine's clock and the KDC's differ by more than %v; set the time, as with NTP", l.config.LibDefaults.Clockskew)
	case says("KDC_ERR_C_PRINCIPAL_UNKNOWN"):
		return fmt.Errorf("the KDC does not know the principal %s: check its spelling and realm", l.principal)
	case says("KDC_ERR_S_PRINCIPAL_UNKNOWN"):
		return fmt.Errorf("the KDC does not know the service %s/%s: check sasl.kerberos.service.name, and give the broker by the host name in its principal", l.options.Service, host)
	case says("KDC_ERR_CLIENT_REVOKED", "KDC_ERR_KEY_EXPIRED", "KDC_ERR_NAME_EXP"):
		return fmt.Errorf("the account of %s is locked or expired: ask the KDC's administrator", l.principal)
	case says("KDC_ERR_PREAUTH_FAILED", "keytab incorrect", "matching key not found", "KRB_AP_ERR_BAD_INTEGRITY"):
		return fmt.Errorf("wrong key: the key of %s in %s is not the one that the KDC has; it may have been changed since, so get a new keytab", l.principal, l.source)
	case says("KDC_ERR_ETYPE_NOSUPP"):
		return fmt.Errorf("the KDC and %s share no encryption type for %s: get a keytab with AES keys", l.source, l.principal)
	case says("KRB_AP_ERR_TKT_EXPIRED", "no valid existing session"):
		return fmt.Errorf("the ticket in %s has expired: run kinit, or use --keytab", l.source)
	case says("Networking_Error") && len(l.profile.kdcs[realm]) == 0:
		return l.noKDC(realm)
	case says("Networking_Error"):
		return fmt.Errorf("cannot reach the KDC: check the kdc lines in %s (%s), and the firewall", l.profile.name, l.knownKDCs())
	}
	return fmt.Errorf("no Kerberos ticket for %s: %w", l.principal, err)
}

func (l *Login) noKDC(realm string) error {
	return fmt.Errorf("cannot find a KDC for the realm %s: add it under [realms] in %s (which has %s), or name another file in java.security.krb5.conf or KRB5_CONFIG",
		realm, l.profile.name, l.knownKDCs())
}
