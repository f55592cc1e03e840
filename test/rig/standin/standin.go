// Package standin plays the parts of a cluster that cannot run on one machine: kubelets,
// their exporters, metrics-server and KubeVirt. Its ledger says what really happened.
package standin

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/evenkeel-io/descheduler/test/rig/pki"
)

// Behaviour holds the knobs that a test may turn at any time, with Tune.
type Behaviour struct {
	// Speedup divides KubeVirt's own times: a migration's 10 s plus 4 s per GiB, the back-off
	// after a failed evacuation, and the time-out of a pending target pod. The default is 30.
	Speedup float64
	// MigrationTime, if set, is how long a guest of that size stays in the Running phase.
	MigrationTime func(memoryBytes int64) time.Duration
	// Fate, if set, is asked about each migration whose time is up, and again after every change
	// for as long as it answers Hang. It must not call the stand-in.
	Fate func(Migration) Fate
	// TargetsHang keeps migrations in the phase PreparingTarget.
	TargetsHang bool
	// Admit, if set, changes each new launcher, as a mutating webhook would. It must not call the stand-in.
	Admit func(*corev1.Pod)
	// WebhooksDown makes KubeVirt's webhooks answer 503.
	WebhooksDown bool
	// PodStartTime is how long a pod takes from being bound to being ready.
	PodStartTime time.Duration
	// Wander makes each workload's CPU demand vary.
	Wander Wander
}

func (b Behaviour) compress(d time.Duration) time.Duration {
	return time.Duration(float64(d) / b.Speedup)
}

// StandIn is a running stand-in.
//
// Informers copy the cluster into its maps. Each VM, migration and starting pod then has
// a goroutine that reads as a script, and waits on the maps with await.
type StandIn struct {
	api      client.WithWatch
	identity *pki.Identity
	// tlsPort serves the webhooks and the metrics API.
	tlsPort  int
	servers  []*http.Server
	life     *crew
	kubeVirt *crew

	mu         sync.Mutex
	changed    *sync.Cond
	behaviour  Behaviour
	hosts      map[string]*host
	pods       map[types.UID]*pod
	vms        map[types.UID]*vm
	vmLoads    map[types.NamespacedName]Load
	migrations map[types.UID]*migration
	release    Release
	config     kubevirtv1.KubeVirtConfiguration
	ledger     Ledger
	counted    time.Time
}

// Start starts the kubelets, and the exporters at exporterAddress. KubeVirt comes with InstallKubeVirt.
// The context bounds the start alone.
func Start(ctx context.Context, config *rest.Config, identity *pki.Identity, exporterAddress string) (*StandIn, error) {
	api, err := NewClient(config)
	if err != nil {
		return nil, err
	}
	s := &StandIn{
		api: api, identity: identity, life: newCrew(), kubeVirt: newCrew(),
		behaviour: Behaviour{Speedup: 30}, counted: time.Now(),
		hosts: map[string]*host{}, pods: map[types.UID]*pod{}, vms: map[types.UID]*vm{},
		vmLoads: map[types.NamespacedName]Load{}, migrations: map[types.UID]*migration{},
	}
	s.changed = sync.NewCond(&s.mu)
	if err := s.start(ctx, exporterAddress); err != nil {
		s.Stop()
		return nil, fmt.Errorf("starting the stand-in: %w", err)
	}
	return s, nil
}

func (s *StandIn) start(ctx context.Context, exporterAddress string) error {
	exporter, err := net.Listen("tcp", exporterAddress)
	if err != nil {
		return err
	}
	s.serve(exporter, http.HandlerFunc(s.export))

	secure, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{s.identity.Certificate}})
	if err != nil {
		return err
	}
	s.tlsPort = secure.Addr().(*net.TCPAddr).Port
	mux := http.NewServeMux()
	s.routeWebhooks(mux)
	s.routeMetricsAPI(mux)
	s.serve(secure, mux)

	if err := follow(ctx, s, s.life, &corev1.Node{}, &corev1.NodeList{}, s.sawNode); err != nil {
		return err
	}
	return follow(ctx, s, s.life, &corev1.Pod{}, &corev1.PodList{}, s.sawPod)
}

func (s *StandIn) serve(listener net.Listener, handler http.Handler) {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	s.servers = append(s.servers, server)
	go func() { _ = server.Serve(listener) }() // It ends when Stop closes it.
}

// Stop ends the stand-in, and leaves its objects in the cluster.
func (s *StandIn) Stop() {
	s.kubeVirt.stop()
	s.life.stop()
	for _, server := range s.servers {
		_ = server.Close()
	}
}

// Tune changes the behaviour from now on.
func (s *StandIn) Tune(change func(*Behaviour)) {
	s.locked(func() {
		s.count(time.Now())
		change(&s.behaviour)
	})
}

// locked changes the maps, and wakes whoever waits on them.
func (s *StandIn) locked(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.changed.Broadcast()
}

// await runs condition under the lock, after each change, until it holds or ctx ends.
func (s *StandIn) await(ctx context.Context, condition func() bool) error {
	defer context.AfterFunc(ctx, s.wake)()
	s.mu.Lock()
	defer s.mu.Unlock()
	for ctx.Err() == nil {
		if condition() {
			return nil
		}
		s.changed.Wait()
	}
	return ctx.Err()
}

func (s *StandIn) wake() { s.locked(func() {}) }

// deadline returns a condition for await that holds once d has passed.
func (s *StandIn) deadline(d time.Duration) (passed func() bool) {
	at := time.Now().Add(d)
	time.AfterFunc(d, s.wake)
	return func() bool { return !time.Now().Before(at) }
}

// crew is a set of goroutines that stop together.
type crew struct {
	ctx    context.Context
	cancel context.CancelFunc
	group  sync.WaitGroup
}

func newCrew() *crew {
	ctx, cancel := context.WithCancel(context.Background())
	return &crew{ctx: ctx, cancel: cancel}
}

func (c *crew) stop() {
	c.cancel()
	c.group.Wait()
}

// run starts a script. One that fails has met something the stand-in does not play, so the ledger says so.
func (s *StandIn) run(c *crew, script func(context.Context) error) {
	c.group.Go(func() {
		if err := client.IgnoreNotFound(script(c.ctx)); err != nil && c.ctx.Err() == nil {
			s.locked(func() { s.ledger.Errors = append(s.ledger.Errors, err) })
		}
	})
}
