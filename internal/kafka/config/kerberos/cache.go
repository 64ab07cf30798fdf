package kerberos

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

// fromCache uses the file's ticket, unless our renewal of it lasts longer.
func (l *Login) fromCache() (*client.Client, error) {
	cache, path, err := l.readCache()
	if l.cache != nil && (err != nil || grantingTicket(l.cache).EndTime.After(grantingTicket(cache).EndTime)) {
		cache, err = l.cache, nil
	}
	if err != nil {
		return nil, fmt.Errorf("%w; run kinit, or use --keytab", err)
	}
	ticket := grantingTicket(cache)
	left := time.Until(ticket.EndTime)
	if left <= 0 {
		return nil, fmt.Errorf("the ticket in %s expired at %s: run kinit, or use --keytab", path, ticket.EndTime.Format(time.RFC3339))
	}
	next, err := client.NewFromCCache(cache, l.config, l.clientSettings()...)
	if err != nil {
		return nil, fmt.Errorf("the ticket cache %s: %w", path, err)
	}
	l.cache, l.source = cache, "the ticket cache "+path
	if l.renewal != nil {
		l.renewal.Stop()
	}
	if ticket.RenewTill.After(ticket.EndTime) {
		l.renewal = time.AfterFunc(max(left/2, 200*time.Millisecond), l.renew)
	}
	return next, nil
}

func (l *Login) readCache() (cache *credentials.CCache, path string, err error) {
	uid := strconv.Itoa(os.Getuid())
	path = cmp.Or(l.options.Cache, os.Getenv("KRB5CCNAME"), l.profile.defaults["default_ccache_name"], "/tmp/krb5cc_"+uid)
	path = strings.NewReplacer("%{uid}", uid, "%{euid}", strconv.Itoa(os.Geteuid()), "%{TEMP}", os.TempDir()).Replace(strings.TrimPrefix(path, "FILE:"))
	if kind, _, ok := strings.Cut(path, ":"); ok && !strings.Contains(kind, "/") {
		return nil, path, fmt.Errorf("a %s ticket cache cannot be read, only a file: set KRB5CCNAME=FILE:/tmp/krb5cc_%s", kind, uid)
	}
	cache = new(credentials.CCache)
	if err := readBinary(l.files, path, "ticket cache", cache.Unmarshal); err != nil {
		return nil, path, err
	}
	owner := cache.GetClientPrincipalName().PrincipalNameString() + "@" + cache.GetClientRealm()
	if !isPrincipal(owner, l.options.Principal) {
		return nil, path, fmt.Errorf("the ticket cache %s belongs to %s, not %s", path, owner, l.options.Principal)
	}
	if grantingTicket(cache) == nil {
		return nil, path, fmt.Errorf("the ticket cache %s holds no ticket-granting ticket", path)
	}
	return cache, path, nil
}

func grantingTicket(cache *credentials.CCache) *credentials.Credential {
	name := types.NewPrincipalName(nametype.KRB_NT_SRV_INST, "krbtgt/"+cache.GetClientRealm())
	if ticket, ok := cache.GetEntry(name); ok {
		return ticket
	}
	return nil
}

// renew runs at half the ticket's life, because an expired ticket cannot be
// renewed and the next connection may be hours away. gokrb5 does this itself
// only for keytabs. After a failure, reload sets the timer for another try.
func (l *Login) renew() {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.extend(grantingTicket(l.cache))
	if err == nil {
		l.options.Log.Debug("kerberos: renewed the ticket", "until", grantingTicket(l.cache).EndTime)
	}
	if err = cmp.Or(err, l.reload()); err != nil {
		l.options.Log.Warn("kerberos: cannot renew the ticket", "error", err)
	}
}

func (l *Login) extend(held *credentials.Credential) error {
	var ticket messages.Ticket
	if err := ticket.Unmarshal(held.Ticket); err != nil {
		return err
	}
	_, reply, err := l.client.TGSREQGenerateAndExchange(ticket.SName, ticket.Realm, ticket, held.Key, true)
	if err != nil {
		return err
	}
	renewed, err := reply.Ticket.Marshal()
	if err != nil {
		return err
	}
	granted := reply.DecryptedEncPart
	held.Ticket, held.Key, held.AuthTime, held.EndTime = renewed, granted.Key, time.Now(), granted.EndTime
	return nil
}
