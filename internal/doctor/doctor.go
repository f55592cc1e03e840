package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

// Exam is what a cluster is checked against, and how it is reached.
type Exam struct {
	Policy *policy.Policy
	Needs  cluster.Needs
	Client kubernetes.Interface
	// Account is the service account whose permissions are checked. The zero value is the client's own user.
	Account types.NamespacedName
	// Resource is the KubeDescheduler that a run would follow, if any.
	Resource types.NamespacedName
	// State is the ConfigMap in which a run would keep its state, if any.
	State types.NamespacedName
	// Observe takes a snapshot with load readings and the pods' images.
	Observe func(context.Context) (*cluster.Snapshot, error)
}

// Run makes every check. One that cannot be made is a finding too, so its only error is a cluster that does not answer.
func (e Exam) Run(ctx context.Context) (Findings, error) {
	if err := e.Client.Discovery().RESTClient().Get().AbsPath("/version").Timeout(time.Minute).Do(ctx).Error(); err != nil {
		return nil, fmt.Errorf("reaching the API server: %w", err)
	}
	snapshot, err := e.Observe(ctx)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	findings := e.checkPermissions(ctx, snapshot)
	if err != nil {
		return append(findings, Finding{
			Check: "cluster", Severity: Failure,
			Message: "it cannot be read, so nothing else was checked: " + err.Error(),
			Fix:     "run doctor as a user who is bound to the ClusterRole evenkeel-view",
		}), nil
	}
	return append(findings, e.checkSnapshot(ctx, snapshot)...), nil
}

func (e Exam) checkSnapshot(ctx context.Context, snapshot *cluster.Snapshot) Findings {
	view := cluster.NewView(snapshot)
	nodes := selectedNodes(view, e.Policy)
	findings := slices.Concat(checkReadable(snapshot), checkNodes(view, nodes, e.Policy))
	for _, load := range snapshot.Loads {
		findings = append(findings, checkLoad(load, nodes)...)
	}
	return slices.Concat(findings, checkKubeVirt(view), e.checkDeschedulers(ctx, view), checkTaints(view))
}

// selectedNodes returns the ready nodes that some profile works on.
func selectedNodes(view *cluster.View, p *policy.Policy) []*cluster.Node {
	selects := func(selector string, node *cluster.Node) bool {
		parsed, err := labels.Parse(selector)
		return err == nil && parsed.Matches(labels.Set(node.Labels))
	}
	return slices.DeleteFunc(slices.Clone(view.Nodes()), func(node *cluster.Node) bool {
		return !node.Ready() || !selects(p.NodeSelector, node) ||
			!slices.ContainsFunc(p.Profiles, func(profile policy.Profile) bool { return selects(profile.NodeSelector, node) })
	})
}

func checkNodes(view *cluster.View, selected []*cluster.Node, p *policy.Policy) Findings {
	finding := Finding{Check: "nodes", Severity: OK, Message: fmt.Sprintf("%d of %d are ready and selected", len(selected), len(view.Nodes()))}
	if len(selected) < 2 {
		finding.Severity, finding.Fix = Failure, "a move takes two: add a node, or widen the policy's nodeSelector"
		if p.NodeSelector != "" {
			finding.Fix = fmt.Sprintf("a move takes two: have more nodes match %q, or choose another policy", p.NodeSelector)
		}
	}
	return Findings{finding}
}

func checkReadable(snapshot *cluster.Snapshot) Findings {
	if len(snapshot.Unreadable) == 0 {
		return nil
	}
	finding := Finding{
		Check: "cluster", Severity: Failure,
		Message: report.Count(len(snapshot.Unreadable), "resource") + " cannot be read, and what depends on one stays where it is",
		Fix:     "bind the user who runs doctor to the ClusterRole evenkeel-view, or fix the API that fails",
	}
	for resource, why := range snapshot.Unreadable {
		finding.Details = append(finding.Details, fmt.Sprintf("%s: %s", resource, why))
	}
	slices.Sort(finding.Details)
	return Findings{finding}
}
