package app

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/common/model"
	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/internal/run/state"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

const stateFlag = "state-configmap"

// stateFlags are how a command finds the state.
type stateFlags struct{ name objectName }

func (f *stateFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().Var(&f.name, stateFlag, "ConfigMap that holds back-offs, the pause and the record of moves. The default is descheduler-state, in the pod's own namespace or else in evenkeel.")
}

func (f *stateFlags) key(c *clusterFlags) types.NamespacedName { return f.keyIn(c.home()) }

func (f *stateFlags) keyIn(namespace string) types.NamespacedName {
	return cmp.Or(f.name.NamespacedName, types.NamespacedName{Namespace: namespace, Name: "descheduler-state"})
}

// home is the namespace that the descheduler is installed in, as far as can be told. Only a pod has no kubeconfig.
func (f *clusterFlags) home() string {
	if kubeconfig, err := f.loader().RawConfig(); err == nil && len(kubeconfig.Clusters) == 0 {
		return f.namespace()
	}
	return "evenkeel"
}

func (f *stateFlags) open(c *clusterFlags) (*state.ConfigMap, error) {
	config, err := c.restConfig()
	if err != nil {
		return nil, err
	}
	return state.At(config, f.key(c))
}

// history returns what a run remembers, for a preview. What cannot be read is worth only a note.
func (f *stateFlags) history(cmd *cobra.Command, c *clusterFlags) cluster.History {
	var document *state.Document
	configMap, err := f.open(c)
	if err == nil {
		document, err = configMap.Read(cmd.Context())
	}
	if err != nil && (f.name.given() || !apierrors.IsNotFound(err)) {
		cmd.PrintErrln("note: back-offs and a pause may be missing here:", report.Safe(err.Error()))
	}
	if document == nil {
		return cluster.History{}
	}
	return document.History
}

// withStateAdvice says what to do about a ConfigMap that is not there.
func withStateAdvice(err error) error {
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("%w; the chart and the manifests create it, and --%s names one that is elsewhere", err, stateFlag)
	}
	return err
}

// span is the value of a flag that takes a positive duration, in which days and weeks are units too.
type span struct{ time.Duration }

func (*span) Type() string { return "duration" }

func (s *span) String() string {
	if s.Duration == 0 {
		return ""
	}
	return model.Duration(s.Duration).String()
}

func (s *span) Set(text string) error {
	long, _ := model.ParseDuration(text) // each is 0 after an error
	short, _ := time.ParseDuration(text)
	if s.Duration = max(time.Duration(long), short); s.Duration <= 0 {
		return errors.New("must be a positive duration, such as 90m, 2h or 7d")
	}
	return nil
}
