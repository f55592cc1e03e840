package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/internal/kinds"
	"github.com/evenkeel-io/descheduler/internal/run/openshift"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

// permission is some verbs on a resource, which is written as `kubectl auth can-i` takes it.
type permission struct {
	resource, subresource string
	namespace, name       string
	verbs                 []string
	// use says what is lost without it.
	use string
	// optional is set if a run works without it.
	optional bool
}

func (p permission) String() string {
	what := strings.TrimSuffix(p.resource+"/"+p.subresource, "/")
	if p.name != "" {
		what += " " + p.namespace + "/" + p.name
	}
	return fmt.Sprintf("%s %s, to %s", strings.Join(p.verbs, ", "), what, p.use)
}

// permissions lists what a run of the policy asks of the API server. The snapshot may be nil.
func (e Exam) permissions(snapshot *cluster.Snapshot) []permission {
	needed := []permission{
		{resource: "pods", subresource: "eviction", verbs: []string{"create"}, use: "evict pods"},
		{resource: "events.events.k8s.io", verbs: []string{"create"}, use: "record moves"},
	}
	if e.writesTaints(snapshot) {
		needed = append(needed, permission{resource: "nodes", verbs: []string{"get", "patch"}, use: "write soft taints"})
	}
	withVMs := snapshot != nil && hasKubeVirt(snapshot)
	if withVMs {
		needed = append(needed, permission{resource: string(cluster.Migrations), verbs: []string{"create", "get", "delete"}, use: "migrate VMs"})
	}
	const toSee = "see the cluster"
	for _, kind := range kinds.All {
		if withVMs || kind.Group != kubevirtv1.GroupVersion.Group {
			needed = append(needed, permission{
				resource: string(kind.Resource), verbs: []string{"list", "watch"}, use: cmp.Or(kind.OptionalFor, toSee), optional: kind.OptionalFor != "",
			})
		}
	}
	for _, extra := range e.Needs.Resources {
		needed = append(needed, permission{resource: extra.GroupResource().String(), verbs: []string{"list", "watch"}, use: toSee})
	}
	if slices.ContainsFunc(e.Needs.Loads, func(r cluster.LoadRequest) bool { return r.Source == cluster.KubernetesMetrics }) {
		for _, resource := range []string{"nodes.metrics.k8s.io", "pods.metrics.k8s.io"} {
			needed = append(needed, permission{resource: resource, verbs: []string{"list"}, use: "read load"})
		}
	}
	for _, provider := range e.Policy.MetricsProviders {
		if server := provider.Prometheus; server != nil && server.AuthToken != nil && server.AuthToken.SecretReference != nil {
			secret := server.AuthToken.SecretReference
			needed = append(needed, permission{
				resource: "secrets", namespace: secret.Namespace, name: secret.Name,
				verbs: []string{"get", "list", "watch"}, use: "read Prometheus's token",
			})
		}
	}
	if e.State.Name != "" {
		needed = append(needed, permission{
			resource: "configmaps", namespace: e.State.Namespace, name: e.State.Name,
			verbs: []string{"get", "list", "watch", "patch"}, use: "see a pause, and keep back-offs and the record of moves", optional: true,
		})
	}
	if e.Resource.Name != "" {
		resource := openshift.KubeDeschedulers.GroupResource().String()
		needed = append(needed,
			permission{resource: resource, namespace: e.Resource.Namespace, name: e.Resource.Name, verbs: []string{"list", "watch"}, use: "follow it"},
			permission{resource: resource, subresource: "status", namespace: e.Resource.Namespace, name: e.Resource.Name, verbs: []string{"patch"}, use: "write its conditions"})
	}
	return needed
}

// writesTaints reports whether a run would add soft taints, or has some to lift.
func (e Exam) writesTaints(snapshot *cluster.Snapshot) bool {
	taints := func(p policy.Profile) bool { return slices.Contains(p.Plugins.Balance.Enabled, "SoftTainter") }
	tainted := func(node *corev1.Node) bool { return slices.ContainsFunc(node.Spec.Taints, cluster.IsSoftTaint) }
	return slices.ContainsFunc(e.Policy.Profiles, taints) || snapshot != nil && slices.ContainsFunc(snapshot.Nodes, tainted)
}

func (e Exam) checkPermissions(ctx context.Context, snapshot *cluster.Snapshot) Findings {
	const check = "permissions"
	who := "the current user"
	if e.Account.Name != "" {
		who = "service account " + e.Account.String()
	}
	finding := Finding{Check: check, Severity: OK, Message: who + " may do all that the policy needs"}
	for _, needed := range e.permissions(snapshot) {
		var denied []string
		for _, verb := range needed.verbs {
			allowed, err := e.allows(ctx, needed, verb)
			if err != nil {
				return Findings{{
					Check: check, Severity: Failure,
					Message: fmt.Sprintf("those of %s cannot be checked: %v", who, err),
					Fix:     "run doctor as an administrator, or in the descheduler's pod without --service-account",
				}}
			}
			if !allowed {
				denied = append(denied, verb)
			}
		}
		if len(denied) == 0 {
			continue
		}
		needed.verbs = denied
		finding.Details = append(finding.Details, needed.String())
		if !needed.optional {
			finding.Severity, finding.Message = Failure, who+" lacks permissions that a run needs"
		} else if finding.Severity == OK {
			finding.Severity, finding.Message = Warning, who+" lacks permissions that a run does better with"
		}
	}
	if finding.Severity != OK {
		finding.Fix = "grant them, as the chart and manifests/base do"
		if e.Account.Name == "" {
			finding.Fix += "; to check the installed descheduler instead, give --service-account NAMESPACE/NAME"
		}
	}
	return Findings{finding}
}

func (e Exam) allows(ctx context.Context, p permission, verb string) (bool, error) {
	resource := schema.ParseGroupResource(p.resource)
	attributes := &authorizationv1.ResourceAttributes{
		Verb: verb, Group: resource.Group, Resource: resource.Resource, Subresource: p.subresource, Namespace: p.namespace, Name: p.name,
	}
	reviews := e.Client.AuthorizationV1()
	if e.Account.Name == "" {
		review, err := reviews.SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: attributes},
		}, metav1.CreateOptions{})
		return err == nil && review.Status.Allowed, err
	}
	review, err := reviews.SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{
			ResourceAttributes: attributes,
			User:               "system:serviceaccount:" + e.Account.Namespace + ":" + e.Account.Name,
			Groups:             []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + e.Account.Namespace},
		},
	}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}
