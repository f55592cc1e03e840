// Package serve serves health and metrics over HTTPS. It takes the flags of
// k8s.io/apiserver's secure serving, without the weight of that module.
package serve

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
)

// checkTimeout is under the second that a kubelet gives a probe.
const checkTimeout = 800 * time.Millisecond

// Endpoints are what is served.
type Endpoints struct {
	// Alive and Ready return why the process is not.
	Alive, Ready func(context.Context) error
	// Metrics may be nil.
	Metrics http.Handler
}

// Server is a running server.
type Server struct {
	options      *Options
	certificates certificates
	tls          atomic.Pointer[tls.Config]
	http         *http.Server
	stopped      chan struct{}
}

// Start listens and serves until Close. With port 0 it returns a server that does neither.
func Start(ctx context.Context, options *Options, endpoints Endpoints) (*Server, error) {
	s := &Server{options: options}
	if options.port == 0 {
		return s, nil
	}
	var err error
	if s.certificates, err = options.certificates(); err != nil {
		return nil, err
	}
	if err := s.DefaultTLS("", nil); err != nil {
		return nil, err
	}
	var listening net.ListenConfig
	if options.sharePort {
		listening.Control = sharePort
	}
	listener, err := listening.Listen(ctx, "tcp", net.JoinHostPort(options.address.String(), strconv.Itoa(options.port)))
	if err != nil {
		return nil, fmt.Errorf("%w: change --secure-port, or set it to 0", err)
	}

	logger := klog.FromContext(ctx)
	s.stopped = make(chan struct{})
	s.http = &http.Server{
		Handler:           endpoints.routes(),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       90 * time.Second,
		HTTP2:             &http.HTTP2Config{MaxConcurrentStreams: options.http2Streams},
		// Anybody who can reach the port can fail a handshake, so that is not worth a line by default.
		ErrorLog: slog.NewLogLogger(logr.ToSlogHandler(logger), slog.LevelDebug),
	}
	perClient := &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return s.tls.Load(), nil }}
	go func() {
		defer close(s.stopped)
		if err := s.http.Serve(tls.NewListener(listener, perClient)); !errors.Is(err, http.ErrServerClosed) {
			logger.Error(err, "Stopped serving health and metrics")
		}
	}()
	logger.V(1).Info("Serving health and metrics", "address", listener.Addr())
	return s, nil
}

// DefaultTLS sets, for new connections, whichever of the two the flags leave open.
func (s *Server) DefaultTLS(minVersion string, cipherSuites []string) error {
	if len(s.options.cipherSuites) > 0 {
		cipherSuites = s.options.cipherSuites
	}
	config, err := s.options.tlsConfig(cmp.Or(s.options.minVersion, minVersion), cipherSuites)
	if err != nil {
		return err
	}
	config.GetCertificate = s.certificates.pick
	s.tls.Store(config)
	return nil
}

// Close stops serving.
func (s *Server) Close() {
	if s.http != nil {
		_ = s.http.Close()
		<-s.stopped
	}
}

func (e Endpoints) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", check(e.Alive))
	mux.Handle("GET /healthz/Descheduler", check(e.Alive))
	mux.Handle("GET /readyz", check(e.Ready))
	if e.Metrics != nil {
		mux.Handle("GET /metrics", e.Metrics)
	}
	return mux
}

func check(ask func(context.Context) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), checkTimeout)
		defer cancel()
		if err := ask(ctx); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = w.Write([]byte("ok"))
	}
}
