// Package rig assembles a cluster for tests, benchmarks and the playground: a real control
// plane, a real Prometheus, the stand-in for kubelets and KubeVirt, and the built binary.
package rig

import (
	"context"
	"errors"
	"os"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/evenkeel-io/descheduler/test/rig/controlplane"
	"github.com/evenkeel-io/descheduler/test/rig/faultproxy"
	"github.com/evenkeel-io/descheduler/test/rig/process"
	"github.com/evenkeel-io/descheduler/test/rig/standin"
)

// Options vary a cluster. The zero value runs everything.
type Options struct {
	controlplane.Options
	// NoStandIn leaves out kubelets, KubeVirt and Prometheus: pods stay as they were written.
	NoStandIn    bool
	NoKubeVirt   bool
	NoPrometheus bool
	KubeVirt     standin.Release
}

// Cluster is a running cluster with no nodes at first. Its methods include the control plane's and the stand-in's.
type Cluster struct {
	*controlplane.ControlPlane
	*standin.StandIn
	Prometheus *Prometheus
	// Client is an administrator's, for Kubernetes' and KubeVirt's types.
	Client client.WithWatch
	// Dir holds every program's log, and is removed by Stop.
	Dir string

	options         Options
	exporterAddress string
	pristine        pristine
}

// Start starts a cluster. The context bounds the start alone.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	dir, err := os.MkdirTemp("", "evenkeel-rig-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{Dir: dir, options: options}
	if err := c.start(ctx); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) error {
	port, err := process.FreePort()
	if err != nil {
		return err
	}
	c.exporterAddress = process.Loopback(port)
	// Prometheus comes first, since it idles for five seconds before its first scrape.
	if !c.options.NoPrometheus && !c.options.NoStandIn {
		if c.Prometheus, err = newPrometheus(c.Dir, c.exporterAddress); err != nil {
			return err
		}
		if err := c.Prometheus.Start(ctx); err != nil {
			return err
		}
	}
	if c.ControlPlane, err = controlplane.Start(ctx, c.Dir, c.options.Options); err != nil {
		return err
	}
	if c.Client, err = standin.NewClient(c.Config); err != nil {
		return err
	}
	if c.options.FillEtcd == nil {
		if c.pristine, err = c.takeStock(ctx); err != nil {
			return err
		}
	}
	return c.startStandIn(ctx)
}

func (c *Cluster) startStandIn(ctx context.Context) (err error) {
	if c.options.NoStandIn {
		return nil
	}
	if c.StandIn, err = standin.Start(ctx, c.Config, c.Identity, c.exporterAddress); err != nil {
		return err
	}
	if c.options.NoKubeVirt {
		return c.RemoveKubeVirt(ctx)
	}
	return c.InstallKubeVirt(ctx, c.options.KubeVirt)
}

// Stop kills the cluster's servers and removes its files. A descheduler is its starter's to end.
func (c *Cluster) Stop() error {
	if c.StandIn != nil {
		c.StandIn.Stop()
	}
	if c.ControlPlane != nil {
		c.ControlPlane.Stop()
	}
	if c.Prometheus != nil {
		c.Prometheus.Stop()
	}
	return os.RemoveAll(c.Dir)
}

// ProxyAPIServer starts a fault proxy for Launch.APIServer. The caller closes it.
func (c *Cluster) ProxyAPIServer() (*faultproxy.Proxy, error) {
	return faultproxy.Start(c.Config.Host, c.Identity)
}
