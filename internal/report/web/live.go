package web

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/klog/v2"

	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/internal/run/loop"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

const mostMatches = 20

// Live serves the page of a run. It only shows what it is given, and reaches no cluster.
type Live struct {
	address net.Addr
	server  *http.Server
	latest  atomic.Pointer[shown]
	// capacity is answered between cycles, so it is kept apart from them.
	capacity atomic.Pointer[report.Capacity]
	// explaining admits one question at a time, since each indexes the whole cluster.
	explaining chan struct{}
}

// shown is one cycle. Nothing is derived from it until somebody looks.
type shown struct {
	at        time.Time
	log       cluster.MoveLog
	explainer func() *report.Explainer
	status    func() ([]byte, error)
}

// Listen starts to serve at host:port.
func Listen(ctx context.Context, address string) (*Live, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	l := &Live{address: listener.Addr(), explaining: make(chan struct{}, 1)}
	l.show(nil)
	logger := klog.FromContext(ctx)
	local := listener.Addr().(*net.TCPAddr).IP.IsLoopback()
	if !local {
		logger.Info("The page asks for no login, and shows the names of all workloads to whoever can reach it", "address", address)
	}
	l.server = &http.Server{
		Handler: l.handler(local), MaxHeaderBytes: 64 << 10,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, WriteTimeout: 3 * time.Minute, IdleTimeout: 2 * time.Minute,
	}
	go func() {
		if err := l.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			logger.Error(err, "The page is no longer served")
		}
	}()
	return l, nil
}

// URL returns the page's address.
func (l *Live) URL() string { return "http://" + l.address.String() + "/" }

// Close stops serving.
func (l *Live) Close() error { return l.server.Close() }

// Show puts a cycle on the page. It returns at once.
func (l *Live) Show(_ context.Context, c loop.Cycle) { l.show(&c) }

// ShowCapacity puts the answer to "can a node be lost" on the page, or with nil takes it off. Any goroutine may call it.
func (l *Live) ShowCapacity(answer *report.Capacity) { l.capacity.Store(answer) }

func (l *Live) show(c *loop.Cycle) {
	s := &shown{at: time.Now()}
	if c != nil {
		s.log = c.Log
	}
	s.explainer = sync.OnceValue(func() *report.Explainer {
		if c == nil || c.Plan == nil {
			return nil
		}
		return explainerOf(c)
	})
	s.status = sync.OnceValues(func() ([]byte, error) {
		return json.Marshal(statusOf(c, s.explainer()))
	})
	l.latest.Store(s)
}

func (l *Live) handler(local bool) http.Handler {
	html, policy := assemble("live", []byte("null"), "'self'")
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = io.WriteString(w, html) // the client has gone
	})
	mux.HandleFunc("GET /api/v1alpha1/status", l.serveStatus)
	mux.HandleFunc("GET /api/v1alpha1/plan", l.planned(func(_ *http.Request, x *report.Explainer) (any, error) { return x.Plan, nil }))
	mux.HandleFunc("GET /api/v1alpha1/history", l.serveHistory)
	mux.HandleFunc("GET /api/v1alpha1/capacity", l.serveCapacity)
	mux.HandleFunc("GET /api/v1alpha1/search", l.planned(search))
	mux.HandleFunc("GET /api/v1alpha1/explain", l.planned(l.explain))

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy+"; frame-ancestors 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-cache")
		// Otherwise any web site could read the page, by pointing a name of its own at the loopback address.
		if local && !isLocal(r.Host) {
			fail(w, http.StatusForbidden, "this page answers only to localhost and loopback addresses")
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func isLocal(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

func (l *Live) serveStatus(w http.ResponseWriter, r *http.Request) {
	s := l.latest.Load()
	tag := fmt.Sprintf(`"%x"`, s.at.UnixNano())
	w.Header().Set("ETag", tag)
	// The viewer's clock may be wrong, so the page goes by this.
	w.Header().Set("Evenkeel-Cycle-Age", fmt.Sprintf("%.1f", time.Since(s.at).Seconds()))
	if answer := l.capacity.Load(); answer != nil {
		w.Header().Set("Evenkeel-Capacity-Time", answer.Time.Format(time.RFC3339Nano))
	}
	if r.Header.Get("If-None-Match") == tag {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	body, err := s.status()
	if err != nil {
		fail(w, http.StatusInternalServerError, err.Error())
		return
	}
	reply(w, http.StatusOK, json.RawMessage(body))
}

func (l *Live) serveCapacity(w http.ResponseWriter, _ *http.Request) {
	answer := l.capacity.Load()
	if answer == nil {
		fail(w, http.StatusServiceUnavailable, "capacity has not been assessed")
		return
	}
	reply(w, http.StatusOK, answer)
}

func (l *Live) serveHistory(w http.ResponseWriter, r *http.Request) {
	subject := subjectOf(r)
	if r.URL.Query().Has("kind") && (subject.Kind == "" || subject.Name == "") {
		fail(w, http.StatusBadRequest, "give both kind (pod, vm or node) and name, or neither")
		return
	}
	limit, err := strconv.Atoi(cmp.Or(r.URL.Query().Get("limit"), "0"))
	if err != nil || limit < 0 {
		fail(w, http.StatusBadRequest, "limit must be a number of moves")
		return
	}
	history := report.NewHistory(l.latest.Load().log, time.Time{}, subject)
	if limit > 0 && len(history.Moves) > limit {
		history.Moves = history.Moves[:limit]
	}
	reply(w, http.StatusOK, history)
}

func subjectOf(r *http.Request) report.Subject {
	query := r.URL.Query()
	return report.Subject{Kind: report.KindOf(query.Get("kind")), Namespace: query.Get("namespace"), Name: query.Get("name")}
}

var errBadSubject = errors.New("give kind (pod, vm or node), name and, but for a node, namespace")

// planned serves an answer that needs a plan.
func (l *Live) planned(answer func(*http.Request, *report.Explainer) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		x := l.latest.Load().explainer()
		if x == nil {
			fail(w, http.StatusServiceUnavailable, "nothing has been planned yet")
			return
		}
		switch document, err := answer(r, x); {
		case err == nil:
			reply(w, http.StatusOK, document)
		case errors.Is(err, errBadSubject):
			fail(w, http.StatusBadRequest, err.Error())
		case errors.As(err, new(report.NotFoundError)):
			fail(w, http.StatusNotFound, err.Error())
		default:
			fail(w, http.StatusInternalServerError, err.Error())
		}
	}
}

type matches struct {
	Matches []report.Subject `json:"matches"`
	// Total counts those that were cut off too.
	Total int `json:"total"`
}

// search finds the subjects whose "kind/namespace/name" holds every word of q. One that is named exactly comes first.
func search(r *http.Request, x *report.Explainer) (any, error) {
	words := strings.FieldsFunc(strings.ToLower(r.URL.Query().Get("q")), func(r rune) bool { return r == ' ' || r == '/' })
	exact, partial := []report.Subject{}, []report.Subject{}
	total := 0
	for subject := range x.Subjects {
		path := strings.ToLower(subject.Kind + "/" + subject.Namespace + "/" + subject.Name)
		if len(words) == 0 || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(path, word) }) {
			continue
		}
		total++
		switch {
		case subject.Name == words[len(words)-1] && len(exact) < mostMatches:
			exact = append(exact, subject)
		case len(partial) < mostMatches:
			partial = append(partial, subject)
		}
	}
	found := append(exact, partial...)
	return matches{found[:min(len(found), mostMatches)], total}, nil
}

func (l *Live) explain(r *http.Request, x *report.Explainer) (any, error) {
	subject := subjectOf(r)
	if subject.Kind == "" || subject.Name == "" || subject.Namespace == "" && subject.Kind != report.NodeKind {
		return nil, errBadSubject
	}
	select {
	case l.explaining <- struct{}{}:
		defer func() { <-l.explaining }()
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
	return x.Explain(r.Context(), subject)
}

func reply(w http.ResponseWriter, code int, document any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(document) // the client has gone
}

// problem is the body of every answer but a success.
type problem struct {
	Error string `json:"error"`
}

func fail(w http.ResponseWriter, code int, message string) {
	reply(w, code, problem{Error: message})
}
