package serve

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// keyPair is a certificate that follows its files, if it has any.
type keyPair struct {
	certFile, keyFile string
	// names are the server names that the user gave for it.
	names []string

	mu          sync.Mutex
	certificate *tls.Certificate
	modified    [2]time.Time
}

// current returns the certificate. While the files do not make a pair, as in mid-rotation, that is the last one that did.
func (p *keyPair) current() (*tls.Certificate, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var modified [2]time.Time
	for i, file := range []string{p.certFile, p.keyFile} {
		if info, err := os.Stat(file); err == nil {
			modified[i] = info.ModTime()
		}
	}
	if p.certificate != nil && modified == p.modified {
		return p.certificate, nil
	}
	loaded, err := tls.LoadX509KeyPair(p.certFile, p.keyFile)
	if err == nil {
		p.certificate, p.modified = &loaded, modified
	} else if p.certificate == nil {
		return nil, fmt.Errorf("reading the certificate %s and its key %s: %w", p.certFile, p.keyFile, err)
	}
	return p.certificate, nil
}

// certificates holds the default certificate, then those for particular names.
type certificates []*keyPair

func (o *Options) certificates() (certificates, error) {
	fallback, err := o.defaultPair()
	if err != nil {
		return nil, err
	}
	all := certificates{fallback}
	for _, named := range o.sni {
		all = append(all, &keyPair{certFile: named.CertFile, keyFile: named.KeyFile, names: named.Names})
	}
	for _, pair := range all {
		if _, err := pair.current(); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (o *Options) defaultPair() (*keyPair, error) {
	if o.certFile != "" {
		return &keyPair{certFile: o.certFile, keyFile: o.keyFile}, nil
	}
	cert, key, err := selfSigned(o.address)
	if err != nil {
		return nil, err
	}
	if o.certDir == "" {
		certificate, err := tls.X509KeyPair(cert, key)
		return &keyPair{certificate: &certificate}, err
	}
	pair := &keyPair{certFile: filepath.Join(o.certDir, "apiserver.crt"), keyFile: filepath.Join(o.certDir, "apiserver.key")}
	if present, err := certutil.CanReadCertAndKey(pair.certFile, pair.keyFile); present || err != nil {
		return pair, err
	}
	return pair, errors.Join(certutil.WriteCert(pair.certFile, cert), keyutil.WriteKey(pair.keyFile, key))
}

// pick prefers a name that the user gave to one in a certificate.
func (c certificates) pick(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	name := strings.ToLower(hello.ServerName)
	_, parent, _ := strings.Cut(name, ".")
	for _, wanted := range []string{name, "*." + parent} {
		if i := slices.IndexFunc(c, func(pair *keyPair) bool { return slices.Contains(pair.names, wanted) }); i >= 0 {
			return c[i].current()
		}
	}
	for _, pair := range c[1:] {
		if certificate, err := pair.current(); err == nil && len(pair.names) == 0 && certificate.Leaf.VerifyHostname(name) == nil {
			return certificate, nil
		}
	}
	return c[0].current()
}

// selfSigned uses an elliptic curve, since client-go's two RSA keys take seconds under a small CPU limit.
func selfSigned(address net.IP) (certPEM, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "descheduler"},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().AddDate(10, 0, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if !address.IsUnspecified() {
		template.IPAddresses = append(template.IPAddresses, address)
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, nil, err
	}
	keyPEM, err = keyutil.MarshalPrivateKeyToPEM(key)
	return pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateBlockType, Bytes: der}), keyPEM, err
}
