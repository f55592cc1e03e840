package app_test

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/evenkeel-io/descheduler/internal/testing/apitest"
)

// process is the descheduler, running against a server. TestMain has put it on PATH.
type process struct {
	t       *testing.T
	cmd     *exec.Cmd
	address string
	wait    func() error

	mu  sync.Mutex
	log bytes.Buffer
}

func startRun(t *testing.T, url string, args ...string) *process {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &process{t: t, address: listener.Addr().String()}
	listener.Close()
	_, port, _ := net.SplitHostPort(p.address)
	p.cmd = exec.Command("descheduler", append([]string{"--kubeconfig", apitest.Kubeconfig(t, url), "--bind-address=127.0.0.1", "--secure-port", port}, args...)...)
	p.cmd.Stdout, p.cmd.Stderr = p, p
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	p.wait = sync.OnceValue(p.cmd.Wait)
	t.Cleanup(func() {
		_ = p.cmd.Process.Signal(syscall.SIGTERM)
		if err := p.wait(); err != nil {
			t.Errorf("the descheduler ended with: %v", err)
		}
		if log := p.logged(); t.Failed() {
			t.Log(log[max(0, len(log)-6000):])
		}
	})
	return p
}

// runOnce runs one cycle, and returns the log.
func runOnce(t *testing.T, server *apitest.Server, args ...string) string {
	t.Helper()
	p := startRun(t, server.URL, append(args, "--secure-port=0")...)
	if err := p.wait(); err != nil {
		t.Fatal(err)
	}
	return p.logged()
}

func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.Write(data)
}

func (p *process) logged() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

func (p *process) awaitLog(fragment string) {
	p.t.Helper()
	apitest.Eventually(p.t, "the log has "+fragment, func() bool { return strings.Contains(p.logged(), fragment) })
}

// awaitCycles returns once n whole cycles have begun and ended.
func (p *process) awaitCycles(n int) {
	p.t.Helper()
	done := func() int { return strings.Count(p.logged(), "Cycle done") }
	want := done() + n + 1
	apitest.Eventually(p.t, "cycles have run", func() bool { return done() >= want })
}

// get returns an endpoint's status and body, or 0 if it does not answer.
func (p *process) get(path string) (int, string) {
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}
	response, err := client.Get("https://" + p.address + path)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

func (p *process) awaitStatus(path string, want int) {
	p.t.Helper()
	apitest.Eventually(p.t, path+" answers "+http.StatusText(want), func() bool {
		status, _ := p.get(path)
		return status == want
	})
}

func (p *process) awaitMetric(line string) {
	p.t.Helper()
	apitest.Eventually(p.t, "the metrics have "+line, func() bool {
		_, body := p.get("/metrics")
		return strings.Contains(body, "\n"+line+"\n")
	})
}

// policyFile is a mounted policy.
type policyFile struct {
	t    *testing.T
	path string
}

func mountPolicy(t *testing.T, body string) policyFile {
	f := policyFile{t, filepath.Join(t.TempDir(), "policy.yaml")}
	f.edit(body)
	return f
}

func (f policyFile) flag() string { return "--policy-config-file=" + f.path }

// edit replaces the file in one step, as a kubelet does.
func (f policyFile) edit(body string) {
	text := "apiVersion: descheduler/v1alpha2\nkind: DeschedulerPolicy\n" + body
	if err := os.WriteFile(f.path+".new", []byte(text), 0o600); err != nil {
		f.t.Fatal(err)
	}
	if err := os.Rename(f.path+".new", f.path); err != nil {
		f.t.Fatal(err)
	}
}
