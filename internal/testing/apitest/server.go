// Package apitest is a small API server in memory, for tests that must run with nothing but Go.
// It lists, watches, patches and evicts as the real one does, and validates next to nothing.
package apitest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-io/descheduler/internal/kinds"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

type kind struct{ apiVersion, kind string }

// served are the resources that the server knows, by their plural.
var served = func() map[string]kind {
	all := map[string]kind{
		"secrets": {"v1", "Secret"}, "configmaps": {"v1", "ConfigMap"},
		"events":           {"events.k8s.io/v1", "Event"},
		"kubedeschedulers": {"operator.openshift.io/v1", "KubeDescheduler"},
		"routes":           {"route.openshift.io/v1", "Route"},
		"schedulers":       {"config.openshift.io/v1", "Scheduler"},
	}
	for _, k := range kinds.All {
		all[k.Plural()] = kind{k.GroupVersion().String(), k.Kind}
	}
	return all
}()

// change is an entry of the log that watches read. Its place in the log, from 1, is its resource version.
type change struct {
	resource string
	Type     watch.EventType            `json:"type"`
	Object   *unstructured.Unstructured `json:"object"`
}

// Server is a running API server. Resources are named by their plural, such as "pods".
type Server struct {
	URL string
	t   testing.TB

	mu       sync.Mutex
	objects  map[string]map[string]*unstructured.Unstructured
	log      []change
	grown    chan struct{}
	requests []string
	rules    Rules
}

// Rules vary a server.
type Rules struct {
	// Denied are resources that get a 403, and Unserved are API groups that get a 404.
	Denied, Unserved []string
	// NoStreams refuses to send a list as a watch, as old servers do.
	NoStreams bool
	// Intercept sees each request first, and reports whether it has answered.
	Intercept func(http.ResponseWriter, *http.Request) bool
}

// Start serves a snapshot's objects on loopback until the test ends.
func Start(t testing.TB, snapshot *cluster.Snapshot) *Server {
	s := &Server{t: t, objects: map[string]map[string]*unstructured.Unstructured{}, grown: make(chan struct{})}
	for _, k := range kinds.All {
		for _, object := range k.List(snapshot) {
			s.Put(k.Plural(), object)
		}
	}
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL
	return s
}

// Config reaches the server, with no rate limit.
func (s *Server) Config() *rest.Config { return &rest.Config{Host: s.URL, QPS: -1} }

// Kubeconfig writes a kubeconfig for a server at url, and returns its path.
func Kubeconfig(t testing.TB, url string) string {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	text := fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "test",
		"clusters": [{"name": "test", "cluster": {"server": %q}}], "contexts": [{"name": "test", "context": {"cluster": "test"}}]}`, url)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// SetRules replaces the rules, for new requests.
func (s *Server) SetRules(rules Rules) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rules = rules
}

// Put creates or replaces an object.
func (s *Server) Put(resource string, object runtime.Object) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object.DeepCopyObject())
	if err != nil {
		s.t.Errorf("storing in %s: %v", resource, err)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.store(resource, &unstructured.Unstructured{Object: content})
}

// Delete removes an object, which must exist.
func (s *Server) Delete(resource, namespace, name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(resource, s.objects[resource][namespace+"/"+name])
}

// List returns the objects of a resource, by namespace and name.
func List[T any](s *Server, resource string) []*T {
	s.mu.Lock()
	defer s.mu.Unlock()
	var all []*T
	for _, object := range s.matching(target{resource: resource}) {
		all = append(all, new(T))
		data, err := object.MarshalJSON()
		if err == nil {
			err = json.Unmarshal(data, all[len(all)-1])
		}
		if err != nil {
			s.t.Errorf("reading %s: %v", resource, err)
		}
	}
	return all
}

// Requests returns the requests so far, each as "METHOD URI".
func (s *Server) Requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Writes returns the requests so far that were not reads, and that contain a fragment.
func (s *Server) Writes(fragment string) []string {
	return slices.DeleteFunc(s.Requests(), func(request string) bool {
		return strings.HasPrefix(request, http.MethodGet) || !strings.Contains(request, fragment)
	})
}

func keyOf(object *unstructured.Unstructured) string {
	return object.GetNamespace() + "/" + object.GetName()
}

func (s *Server) store(resource string, object *unstructured.Unstructured) {
	object.SetAPIVersion(served[resource].apiVersion)
	object.SetKind(served[resource].kind)
	event := watch.Added
	if s.objects[resource] == nil {
		s.objects[resource] = map[string]*unstructured.Unstructured{}
	} else if s.objects[resource][keyOf(object)] != nil {
		event = watch.Modified
	}
	s.objects[resource][keyOf(object)] = object
	s.record(change{resource, event, object})
}

func (s *Server) remove(resource string, object *unstructured.Unstructured) {
	delete(s.objects[resource], keyOf(object))
	s.record(change{resource, watch.Deleted, object.DeepCopy()})
}

func (s *Server) record(c change) {
	c.Object.SetResourceVersion(strconv.Itoa(len(s.log) + 1))
	s.log = append(s.log, c)
	close(s.grown)
	s.grown = make(chan struct{})
}

// Eventually fails the test unless a condition comes true. The limit is generous, since it only ends a failing test.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}
