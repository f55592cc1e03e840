package doctor

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-base/config/options"

	"github.com/evenkeel-io/descheduler/internal/run/lease"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// checkLease reports a pod of ours that stands for election and may not take its lease. It would never act.
func (e Exam) checkLease(ctx context.Context, view *cluster.View, pod *corev1.Pod) Findings {
	election := lease.Defaults()
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.SetOutput(io.Discard)
	options.BindLeaderElectionFlags(&election, flags)
	// The kubelet fills in $(VARIABLE), so what it stands for is not known here.
	if flags.Parse(commandLine(pod)) != nil || !election.LeaderElect || strings.Contains(election.ResourceNamespace+election.ResourceName, "$(") {
		return nil
	}
	finding := Finding{
		Check: "lease", Severity: Failure,
		Message: fmt.Sprintf("pod %s/%s may not take the lease %s/%s, so it never acts", pod.Namespace, pod.Name, election.ResourceNamespace, election.ResourceName),
		Fix:     "grant its account the lease, or name another with --leader-elect-resource-namespace and --leader-elect-resource-name",
	}
	if _, unreadable := view.Unreadable(cluster.Namespaces); !unreadable && view.Namespace(election.ResourceNamespace) == nil {
		finding.Details = []string{"there is no namespace " + election.ResourceNamespace}
		return Findings{finding}
	}
	asPod := e
	asPod.Account = types.NamespacedName{Namespace: pod.Namespace, Name: cmp.Or(pod.Spec.ServiceAccountName, "default")}
	for _, verb := range []string{"create", "get", "update"} {
		needed := permission{resource: "leases.coordination.k8s.io", namespace: election.ResourceNamespace, name: election.ResourceName}
		if verb == "create" {
			// A request to create is authorized before its name is known.
			needed.name = ""
		}
		allowed, err := asPod.allows(ctx, needed, verb)
		if err != nil {
			// In the descheduler's own pod, doctor may ask only about itself.
			allowed, err = e.allows(ctx, needed, verb)
		}
		if err == nil && !allowed {
			finding.Details = append(finding.Details, "it lacks "+verb+" on "+needed.resource)
		}
	}
	if len(finding.Details) == 0 {
		return nil
	}
	return Findings{finding}
}
