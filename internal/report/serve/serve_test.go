package serve_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"go.uber.org/goleak"
	certutil "k8s.io/client-go/util/cert"

	"github.com/evenkeel-io/descheduler/internal/report/serve"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func start(t *testing.T, address string, args ...string) (*serve.Server, error) {
	var options serve.Options
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	options.AddFlags(flags)
	host, port, _ := net.SplitHostPort(address)
	check(t, flags.Parse(append(args, "--bind-address", host, "--secure-port", port)))
	check(t, options.Validate())
	server, err := serve.Start(t.Context(), &options, serve.Endpoints{
		Alive:   func(context.Context) error { return nil },
		Ready:   func(context.Context) error { return errors.New("out of touch") },
		Metrics: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "series") }),
	})
	if err == nil {
		t.Cleanup(server.Close)
	}
	return server, err
}

func serving(t *testing.T, args ...string) (*serve.Server, string) {
	address := freeAddress(t)
	server, err := start(t, address, args...)
	check(t, err)
	return server, address
}

func handshake(address string, config *tls.Config) (tls.ConnectionState, error) {
	config.InsecureSkipVerify = true
	conn, err := tls.Dial("tcp", address, config)
	if err != nil {
		return tls.ConnectionState{}, err
	}
	defer conn.Close()
	return conn.ConnectionState(), nil
}

// writePair writes a certificate for a host to PATH.crt and PATH.key.
func writePair(t *testing.T, path, host string) {
	cert, key, err := certutil.GenerateSelfSignedCertKey(host, nil, nil)
	check(t, errors.Join(err, os.WriteFile(path+".crt", cert, 0o600), os.WriteFile(path+".key", key, 0o600), os.Chtimes(path+".key", time.Now(), time.Now())))
}

func TestEndpointsAnswerOverHTTP2OnlyIfAsked(t *testing.T) {
	for flag, protocol := range map[string]string{"--enable-http2=false": "HTTP/1.1", "--enable-http2": "HTTP/2.0"} {
		_, address := serving(t, flag)
		client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, ForceAttemptHTTP2: true}}
		defer client.CloseIdleConnections()
		for request, want := range map[string]string{
			"GET /healthz": "200 ok", "GET /healthz/Descheduler": "200 ok", "GET /readyz": "503 out of touch", "GET /metrics": "200 series", "DELETE /metrics": "405 ",
		} {
			method, path, _ := strings.Cut(request, " ")
			r, err := http.NewRequest(method, "https://"+address+path, nil)
			check(t, err)
			response, err := client.Do(r)
			check(t, err)
			body, _ := io.ReadAll(response.Body)
			response.Body.Close()
			if got := response.Status[:4] + string(body); !strings.HasPrefix(got, want) || response.Proto != protocol {
				t.Errorf("%s, %s: got %q over %s", flag, request, got, response.Proto)
			}
		}
	}
}

func TestCertificatesAreChosenByNameAndFollowTheirFiles(t *testing.T) {
	main, named := filepath.Join(t.TempDir(), "main"), filepath.Join(t.TempDir(), "named")
	writePair(t, main, "first")
	writePair(t, named, "own.test")
	pair := named + ".crt," + named + ".key"
	_, address := serving(t, "--tls-cert-file", main+".crt", "--tls-private-key-file", main+".key", "--tls-sni-cert-key", pair, "--tls-sni-cert-key", pair+":*.given.test")
	want := func(name, host string) {
		t.Helper()
		state, err := handshake(address, &tls.Config{ServerName: name})
		check(t, err)
		if got := state.PeerCertificates[0].DNSNames[0]; got != host {
			t.Errorf("%q got the certificate of %s, want that of %s", name, got, host)
		}
	}
	want("", "first")
	want("own.test", "own.test")
	want("any.given.test", "own.test")
	check(t, os.WriteFile(main+".key", []byte("half written"), 0o600))
	want("", "first")
	writePair(t, main, "second")
	want("", "second")
}

func TestACertDirKeepsItsCertificateAcrossRuns(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "certs")
	var states []tls.ConnectionState
	for range 2 {
		_, address := serving(t, "--cert-dir", dir)
		state, err := handshake(address, &tls.Config{})
		check(t, err)
		states = append(states, state)
	}
	if !states[0].PeerCertificates[0].Equal(states[1].PeerCertificates[0]) {
		t.Error("the second run made a new certificate")
	}
}

func TestTheFlagForTheOldestVersionBeatsAResourcesDefault(t *testing.T) {
	for flag, wantAccepted := range map[string]bool{"": false, "VersionTLS12": true} {
		server, address := serving(t, "--tls-min-version="+flag)
		check(t, server.DefaultTLS("VersionTLS13", nil))
		if _, err := handshake(address, &tls.Config{MaxVersion: tls.VersionTLS12}); (err == nil) != wantAccepted {
			t.Errorf("with the flag at %q, TLS 1.2 gave: %v", flag, err)
		}
	}
}

func TestAPortIsSharedOnlyIfAsked(t *testing.T) {
	_, address := serving(t, "--permit-port-sharing")
	if _, err := start(t, address); err == nil || !strings.Contains(err.Error(), "--secure-port") {
		t.Errorf("without the flag, the error is %v", err)
	}
	_, err := start(t, address, "--permit-port-sharing")
	check(t, err)
}
