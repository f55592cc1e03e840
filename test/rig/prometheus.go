package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	promapi "github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/evenkeel-io/descheduler/test/rig/process"
	"github.com/evenkeel-io/descheduler/test/rig/standin"
)

const scrapeJob = `
- job_name: %q
  honor_labels: true
  scrape_interval: %s
  params: {exporter: [%q], node: [%q], housekeeping: [%q]}
  static_configs: [{targets: [%q]}]`

// Stack is how often a monitoring stack scrapes each exporter.
type Stack struct {
	NodeExporter, CAdvisor, KubeVirt time.Duration
	// Housekeeping is the mean time between cAdvisor's own samples of a pod.
	Housekeeping time.Duration
}

// Prometheus is a real Prometheus that scrapes the stand-in each second, which suits windows of four seconds or more.
type Prometheus struct {
	// URL is plain HTTP. For TLS or a token, put a faultproxy in front.
	URL string

	api promv1.API
	// target is the stand-in's address, and interval the shortest between two scrapes of it.
	target, config, data string
	interval             time.Duration
	// altered is set by ScrapeAs.
	altered bool
	command process.Command
	process *process.Process
}

func newPrometheus(dir, target string) (*Prometheus, error) {
	port, err := process.FreePort()
	if err != nil {
		return nil, err
	}
	config, data := filepath.Join(dir, "prometheus.yaml"), filepath.Join(dir, "prometheus")
	p := &Prometheus{URL: "http://" + process.Loopback(port), target: target, config: config, data: data, command: process.Command{
		Program: "prometheus", Log: filepath.Join(dir, "prometheus.log"),
		Args: []string{
			"--config.file=" + config, "--storage.tsdb.path=" + data,
			"--web.listen-address=" + process.Loopback(port), "--web.enable-admin-api",
			"--web.enable-lifecycle", "--web.enable-remote-write-receiver",
		},
	}}
	client, err := promapi.NewClient(promapi.Config{Address: p.URL})
	if err != nil {
		return nil, err
	}
	p.api = promv1.NewAPI(client)
	return p, p.scrapeAllAtOnce()
}

func (p *Prometheus) configure(jobs string) error {
	return os.WriteFile(p.config, []byte("scrape_configs:"+jobs), 0o600)
}

func (p *Prometheus) scrapeAllAtOnce() error {
	p.interval, p.altered = time.Second, false
	return p.configure(fmt.Sprintf(scrapeJob, "stand-in", model.Duration(p.interval), "", "", "", p.target))
}

// ScrapeAs scrapes each exporter of each node by itself, and so at a phase of its own, until the cluster is reset.
// Prometheus starts over, with only the past samples, which may be nil.
func (p *Prometheus) ScrapeAs(ctx context.Context, stack Stack, past *Samples, nodes ...string) error {
	p.Stop()
	p.interval, p.altered = min(stack.NodeExporter, stack.CAdvisor, stack.KubeVirt), true
	if err := errors.Join(os.RemoveAll(p.data), p.configure(""), p.Start(ctx)); err != nil {
		return err
	}
	if past != nil {
		if err := past.Write(ctx, p.URL); err != nil {
			return err
		}
	}
	var jobs strings.Builder
	for exporter, interval := range map[string]time.Duration{standin.NodeExporter: stack.NodeExporter, standin.CAdvisor: stack.CAdvisor, standin.VirtHandler: stack.KubeVirt} {
		for _, node := range nodes {
			fmt.Fprintf(&jobs, scrapeJob, exporter+"/"+node, model.Duration(interval), exporter, node, stack.Housekeeping, p.target)
		}
	}
	if err := p.configure(jobs.String()); err != nil {
		return err
	}
	return Post(ctx, p.URL+"/-/reload", nil)
}

// Start starts Prometheus, on its old port and samples, unless it runs, and waits until it answers.
func (p *Prometheus) Start(ctx context.Context) (err error) {
	if !p.process.Running() {
		if p.process, err = p.command.Start(); err != nil {
			return err
		}
	}
	return p.process.WaitReady(ctx, func(ctx context.Context) error {
		_, err := p.Query(ctx, "up")
		return err
	})
}

// Stop kills Prometheus.
func (p *Prometheus) Stop() { p.process.Kill() }

// Query evaluates PromQL that yields a vector, now.
func (p *Prometheus) Query(ctx context.Context, query string) (model.Vector, error) {
	value, _, err := p.api.Query(ctx, query, time.Now())
	if err != nil {
		return nil, err
	}
	vector, ok := value.(model.Vector)
	if !ok {
		return nil, fmt.Errorf("%s yields a %s, not a vector", query, value.Type())
	}
	return vector, nil
}

// FillWindow waits until a reading over window has all its samples, and all from after this call.
func (p *Prometheus) FillWindow(ctx context.Context, window time.Duration) error {
	query := fmt.Sprintf(`sum_over_time(up[%s]) >= %d and on () vector(time()) > %f`,
		model.Duration(window), window/p.interval, float64(time.Now().Add(window).UnixMilli())/1000)
	return process.Until(ctx, func(ctx context.Context) error {
		full, err := p.Query(ctx, query)
		if err == nil && len(full) == 0 {
			return fmt.Errorf("scrapes of the last %s are missing", window)
		}
		return err
	})
}

// forget deletes every sample, and undoes ScrapeAs.
func (p *Prometheus) forget(ctx context.Context) error {
	if p.altered {
		p.Stop()
		if err := errors.Join(os.RemoveAll(p.data), p.scrapeAllAtOnce()); err != nil {
			return err
		}
	}
	if err := p.Start(ctx); err != nil {
		return err
	}
	return p.api.DeleteSeries(ctx, []string{`{job!=""}`}, time.Time{}, time.Time{})
}
