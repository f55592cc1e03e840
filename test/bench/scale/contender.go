//go:build bench

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-io/descheduler/test/bench/scale/synthetic"
	"github.com/evenkeel-io/descheduler/test/rig/controlplane"
	"github.com/evenkeel-io/descheduler/test/rig/process"
)

// figures are what was measured of one binary. Memory is resident bytes.
type figures struct {
	cycle, first                      time.Duration
	peak, steady                      float64
	evictions, requests, idleRequests float64
}

// settle is how long a cycle's events are given to be written.
const settle = time.Second

// measureUpstream times the first cycle, which upstream starts once its caches are full.
func measureUpstream(ctx context.Context, cp *controlplane.ControlPlane, dir string) (*figures, error) {
	c, err := start(ctx, cp, dir, "upstream", *upstreamBinary, 24*time.Hour)
	if err != nil {
		return nil, err
	}
	defer c.Kill()
	first, err := c.await(ctx, 1)
	if err != nil {
		return nil, err
	}
	f := &figures{cycle: first.total, first: first.seen.Sub(c.started)}
	// The cycle's start is known only to within a scrape, so its requests are counted from its first write.
	requests, err := cp.Requests(c.account)
	if i := slices.IndexFunc(requests, controlplane.Request.Writes); err == nil && i >= 0 {
		return f, c.finish(f, requests[i].At, 1)
	}
	return nil, errors.Join(err, fmt.Errorf("it wrote nothing\n%s", c.Tail(10)))
}

// measureOurs times three cycles after the first, which includes the wait for the caches. It then
// edits the policy so that no pod may move, and counts the requests of two more.
func measureOurs(ctx context.Context, cp *controlplane.ControlPlane, dir string) (*figures, error) {
	interval := 4*time.Second + time.Duration(*nodes)*time.Millisecond
	c, err := start(ctx, cp, dir, "evenkeel", *ourBinary, interval)
	if err != nil {
		return nil, err
	}
	defer c.Kill()
	first, err := c.await(ctx, 1)
	if err != nil {
		return nil, err
	}
	// After a slow start the second cycle follows at once, so the count begins with the third.
	from, err := c.await(ctx, first.count+1)
	if err != nil {
		return nil, err
	}
	time.Sleep(settle)
	since := time.Now()
	// A scrape during a cycle would slow it.
	time.Sleep(3*interval - settle)
	to, err := c.await(ctx, from.count+3)
	if err != nil {
		return nil, err
	}
	cycles := to.count - from.count
	f := &figures{cycle: (to.total - from.total) / time.Duration(cycles), first: first.seen.Sub(c.started)}
	if err := c.finish(f, since, cycles); err != nil {
		return nil, err
	}

	idle := strings.Replace(synthetic.Policy, "nodeFit: true", "nodeFit: true, labelSelector: {matchLabels: {app: none}}", 1)
	if err := os.WriteFile(c.policy, []byte(idle+synthetic.Limit), 0o600); err != nil {
		return nil, err
	}
	if from, err = c.await(ctx, to.count+1); err != nil {
		return nil, err
	}
	time.Sleep(settle)
	since = time.Now()
	if to, err = c.await(ctx, from.count+2); err != nil {
		return nil, err
	}
	time.Sleep(settle)
	requests, err := cp.Requests(c.account)
	for _, request := range requests {
		if request.At.After(since) {
			f.idleRequests += 1 / float64(to.count-from.count)
		}
	}
	return f, err
}

// contender is a running descheduler.
type contender struct {
	*process.Process
	cp      *controlplane.ControlPlane
	account controlplane.Account
	policy  string
	started time.Time
	client  *http.Client
	metrics string
}

// start gives either binary the same rights, policy and flags. Any flags that are given take the place of the policy.
func start(ctx context.Context, cp *controlplane.ControlPlane, dir, name, binary string, interval time.Duration, flags ...string) (*contender, error) {
	c := &contender{cp: cp, account: controlplane.Account{Namespace: metav1.NamespaceDefault, Name: name}, policy: filepath.Join(dir, name+".yaml")}
	named := metav1.ObjectMeta{Name: name}
	if _, err := cp.Kube.CoreV1().ServiceAccounts(c.account.Namespace).Create(ctx, &corev1.ServiceAccount{ObjectMeta: named}, metav1.CreateOptions{}); err != nil {
		return nil, err
	}
	if _, err := cp.Kube.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: named, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: c.account.Namespace, Name: name}},
	}, metav1.CreateOptions{}); err != nil {
		return nil, err
	}
	kubeconfig, err := cp.KubeconfigFor(ctx, c.account, cp.Config.Host)
	if err != nil {
		return nil, err
	}
	port, err := process.FreePort()
	if err != nil {
		return nil, err
	}
	cert, key := filepath.Join(dir, name+".crt"), filepath.Join(dir, name+".key")
	if err := errors.Join(
		os.WriteFile(c.policy, []byte(synthetic.Policy+synthetic.Limit), 0o600),
		os.WriteFile(cert, cp.Identity.CertPEM, 0o600), os.WriteFile(key, cp.Identity.KeyPEM, 0o600),
	); err != nil {
		return nil, err
	}
	if c.client, err = rest.HTTPClientFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: cp.Identity.CertPEM}}); err != nil {
		return nil, err
	}
	if len(flags) == 0 {
		flags = []string{"--policy-config-file=" + c.policy}
	}
	c.metrics, c.started = "https://"+process.Loopback(port)+"/metrics", time.Now()
	c.Process, err = process.Command{Program: binary, Log: filepath.Join(dir, name+".log"), Args: append(flags,
		"--kubeconfig="+kubeconfig, "--descheduling-interval="+interval.String(),
		"--client-connection-qps=500", "--client-connection-burst=1000",
		"--bind-address=127.0.0.1", "--secure-port="+strconv.Itoa(port), "--tls-cert-file="+cert, "--tls-private-key-file="+key,
	)}.Start()
	return c, err
}

// cycles is a binary's own count of its cycles and of their time, and when that was seen.
type cycles struct {
	count int
	total time.Duration
	seen  time.Time
}

var (
	loopCount   = regexp.MustCompile(`(?m)^descheduler_loop_duration_seconds_count (\S+)$`)
	loopSum     = regexp.MustCompile(`(?m)^descheduler_loop_duration_seconds_sum (\S+)$`)
	peakSize    = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)
	presentSize = regexp.MustCompile(`VmRSS:\s+(\d+) kB`)
)

// number returns what a pattern captures, or 0.
func number(pattern *regexp.Regexp, text []byte) float64 {
	match := pattern.FindSubmatch(text)
	if match == nil {
		return 0
	}
	value, _ := strconv.ParseFloat(string(match[1]), 64)
	return value
}

// await waits until so many cycles have ended.
func (c *contender) await(ctx context.Context, count int) (cycles, error) {
	for {
		text, err := c.scrape(ctx)
		now := cycles{int(number(loopCount, text)), time.Duration(number(loopSum, text) * float64(time.Second)), time.Now()}
		switch {
		case now.count >= count:
			return now, nil
		case !c.Running() || ctx.Err() != nil:
			return now, fmt.Errorf("cycle %d did not end: %w\n%s", count, cmp.Or(ctx.Err(), err, os.ErrProcessDone), c.Tail(10))
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (c *contender) scrape(ctx context.Context) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.metrics, nil)
	if err != nil {
		return nil, err
	}
	response, err := c.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

// memory returns the most bytes that were resident, and those that are now.
func (c *contender) memory() (peak, now float64, _ error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.PID()))
	if err != nil {
		return 0, 0, fmt.Errorf("reading its memory, which needs Linux: %w", err)
	}
	return 1024 * number(peakSize, status), 1024 * number(presentSize, status), nil
}

// finish adds the memory, and the requests that some cycles have made since a time.
func (c *contender) finish(f *figures, since time.Time, cycles int) error {
	time.Sleep(settle)
	var err error
	if f.peak, f.steady, err = c.memory(); err != nil {
		return err
	}
	requests, err := c.cp.Requests(c.account)
	if err != nil {
		return err
	}
	for _, request := range requests {
		if !request.At.Before(since) {
			f.requests += 1 / float64(cycles)
			if request.Resource == "pods/eviction" && request.Code == http.StatusCreated {
				f.evictions += 1 / float64(cycles)
			}
		}
	}
	if f.evictions == 0 {
		return fmt.Errorf("it evicted nothing, so its time says nothing; its log ends:\n%s", c.Tail(10))
	}
	return nil
}
