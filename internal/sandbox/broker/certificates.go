package broker

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"kpipe/internal/app"
)

// WriteCertificates generates an authority, ca.pem, and two pairs that it signs:
// client.pem with client.key, and server.pem with server.key, which is for the
// given hosts and ends at the given time.
func WriteCertificates(dir string, serverExpires time.Time, hosts ...string) error {
	since, until := time.Now().AddDate(-1, 0, 0), time.Now().AddDate(1, 0, 0)
	template := func(name string, expires time.Time, usage ...x509.ExtKeyUsage) *x509.Certificate {
		return &x509.Certificate{
			Subject: pkix.Name{CommonName: "ksandbox " + name}, NotBefore: since, NotAfter: expires,
			KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: usage, BasicConstraintsValid: true,
		}
	}
	authority := template("authority", until)
	authority.IsCA, authority.KeyUsage = true, x509.KeyUsageCertSign
	server := template("server", serverExpires, x509.ExtKeyUsageServerAuth)
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			server.IPAddresses = append(server.IPAddresses, ip)
		} else {
			server.DNSNames = append(server.DNSNames, host)
		}
	}
	signer, err := issue(filepath.Join(dir, "ca"), authority, authority, nil)
	if err != nil {
		return err
	}
	if _, err := issue(filepath.Join(dir, "server"), server, authority, signer); err != nil {
		return err
	}
	_, err = issue(filepath.Join(dir, "client"), template("client", until, x509.ExtKeyUsageClientAuth), authority, signer)
	return err
}

// issue writes stem.pem and stem.key. Without a signer the certificate signs itself.
func issue(stem string, template, parent *x509.Certificate, signer *ecdsa.PrivateKey) (*ecdsa.PrivateKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), cmp.Or(signer, key))
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(stem+".pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600); err != nil {
		return nil, err
	}
	return key, os.WriteFile(stem+".key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600)
}

func serverTLS(files *app.Files, dir string, mutual bool) (*tls.Config, error) {
	certificate, certificateErr := files.ReadConfig(filepath.Join(dir, "server.pem"))
	key, keyErr := files.ReadConfig(filepath.Join(dir, "server.key"))
	if err := cmp.Or(certificateErr, keyErr); err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{Certificates: []tls.Certificate{pair}}
	if !mutual {
		return config, nil
	}
	authority, err := files.ReadConfig(filepath.Join(dir, "ca.pem"))
	if err != nil {
		return nil, err
	}
	config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
	if !config.ClientCAs.AppendCertsFromPEM(authority) {
		return nil, fmt.Errorf("no certificate in %s", filepath.Join(dir, "ca.pem"))
	}
	return config, nil
}
