package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/evenkeel-io/descheduler/internal/observe"
	"github.com/evenkeel-io/descheduler/internal/report/release"
)

// client-go's own defaults, 5 and 10, would take minutes to taint a large cluster.
const (
	defaultQPS   = 50
	defaultBurst = 100
)

// clusterFlags are how every command finds its cluster, which is as kubectl does.
type clusterFlags struct {
	kubeconfig string
	context    string
	qps        float32
	burst      int
}

func (f *clusterFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "Kubeconfig file. The default is $KUBECONFIG, then ~/.kube/config, then the pod's service account.")
	flags.StringVar(&f.context, "context", "", "Context of the kubeconfig to use, in place of its current one.")
}

func (f *clusterFlags) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = f.kubeconfig, nil
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: f.context})
}

// restConfig says how to reach the API server. It makes no request.
func (f *clusterFlags) restConfig() (*rest.Config, error) {
	config, err := f.loader().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster to talk to: give --kubeconfig, set KUBECONFIG, or run in a pod with a service account")
	}
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	config.QPS, config.Burst = cmp.Or(f.qps, defaultQPS), cmp.Or(f.burst, defaultBurst)
	info := release.Info()
	config.UserAgent = fmt.Sprintf("descheduler/%s (%s) evenkeel", info.GitVersion, info.Platform)
	config.WarningHandler = rest.NoWarnings{}
	return config, nil
}

// now goes by the API server's clock, as plans and the state do. Whether the cluster can be reached is left to the next request.
func (f *clusterFlags) now(ctx context.Context) time.Time {
	if config, err := f.restConfig(); err == nil {
		if now, err := observe.Now(ctx, config); err == nil {
			return now
		}
	}
	return time.Now()
}

// namespace returns that of the kubeconfig's context, or "default".
func (f *clusterFlags) namespace() string {
	namespace, _, err := f.loader().Namespace()
	if err != nil {
		return "default"
	}
	return namespace
}
