package serve

import (
	"crypto/tls"
	"fmt"
	"net"

	"github.com/spf13/pflag"
	cliflag "k8s.io/component-base/cli/flag"
)

// Options are the flags with which Kubernetes' components set up secure serving.
type Options struct {
	address net.IP
	port    int

	certDir, certFile, keyFile string
	sni                        []cliflag.NamedCertKey
	minVersion                 string
	cipherSuites               []string
	curves                     []int32

	http2, noHTTP2          bool
	http2Streams            int
	shareAddress, sharePort bool
}

// AddFlags binds the options, and sets their defaults.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.IPVar(&o.address, "bind-address", net.IPv4zero, "IP address on which to serve health and metrics.")
	flags.IntVar(&o.port, "secure-port", 10258, "Port on which to serve them, over HTTPS. 0 serves nothing.")
	flags.StringVar(&o.certFile, "tls-cert-file", "", "File with the server's certificate chain. It is read again when it changes. The default is a self-signed certificate.")
	flags.StringVar(&o.keyFile, "tls-private-key-file", "", "File with the key of --tls-cert-file.")
	flags.StringVar(&o.certDir, "cert-dir", "", "Directory that holds apiserver.crt and apiserver.key, or gets a self-signed pair. Without it, that pair stays in memory.")
	flags.Var(cliflag.NewNamedCertKeyArray(&o.sni), "tls-sni-cert-key", `A certificate for some server names, as "CERT,KEY" or "CERT,KEY:NAME,*.NAME". May be repeated.`)
	flags.StringVar(&o.minVersion, "tls-min-version", "", "Oldest TLS version to accept, such as VersionTLS13. The default is VersionTLS12.")
	flags.StringSliceVar(&o.cipherSuites, "tls-cipher-suites", nil, "Cipher suites to accept, by their IANA names. The default is Go's.")
	flags.Int32SliceVar(&o.curves, "tls-curve-preferences", nil, "Key exchanges to accept, by their IANA numbers. The default is Go's.")
	flags.BoolVar(&o.http2, "enable-http2", false, "Serve HTTP/2 too.")
	flags.BoolVar(&o.noHTTP2, "disable-http2-serving", false, "Has no effect: --enable-http2 decides.")
	flags.IntVar(&o.http2Streams, "http2-max-streams-per-connection", 0, "Most streams in one HTTP/2 connection. 0 means Go's default.")
	flags.BoolVar(&o.shareAddress, "permit-address-sharing", false, "Listen with SO_REUSEADDR.")
	flags.BoolVar(&o.sharePort, "permit-port-sharing", false, "Listen with SO_REUSEPORT.")
}

// Validate checks what can be checked without a file or the network.
func (o *Options) Validate() error {
	if o.port < 0 || o.port > 65535 {
		return fmt.Errorf("--secure-port is %d, and must be from 0 to 65535", o.port)
	}
	if (o.certFile == "") != (o.keyFile == "") {
		return fmt.Errorf("--tls-cert-file and --tls-private-key-file must be given together")
	}
	_, err := o.tlsConfig(o.minVersion, o.cipherSuites)
	return err
}

func (o *Options) tlsConfig(minVersion string, cipherSuites []string) (config *tls.Config, err error) {
	config = &tls.Config{NextProtos: []string{"http/1.1"}}
	if o.http2 {
		config.NextProtos = []string{"h2", "http/1.1"}
	}
	if config.MinVersion, err = cliflag.TLSVersion(minVersion); err != nil {
		return nil, fmt.Errorf("--tls-min-version: %w", err)
	}
	if config.CipherSuites, err = cliflag.TLSCipherSuites(cipherSuites); err != nil {
		return nil, fmt.Errorf("--tls-cipher-suites: %w", err)
	}
	if config.CurvePreferences, err = cliflag.TLSCurvePreferences(o.curves); err != nil {
		return nil, fmt.Errorf("--tls-curve-preferences: %w", err)
	}
	return config, nil
}
