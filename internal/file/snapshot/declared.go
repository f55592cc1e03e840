package snapshot

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// declared is what a file keeps because plugins asked for it. The header
// lists it, since otherwise what the cluster lacked looks like what was left out.
type declared struct {
	Annotations []string           `json:"annotations,omitempty"`
	Resources   []cluster.Resource `json:"resources,omitempty"`
}

const secrets cluster.Resource = "secrets"

func declaredBy(needs cluster.Needs) declared {
	d := declared{Annotations: slices.Sorted(slices.Values(needs.Annotations))}
	for _, kind := range needs.Resources {
		if resource := cluster.ResourceOf(kind); resource != secrets {
			d.Resources = append(d.Resources, resource)
		}
	}
	slices.Sort(d.Resources)
	return d
}

// heldBy leaves out what a snapshot lacks.
func (d declared) heldBy(s *cluster.Snapshot) declared {
	return declared{
		Annotations: slices.DeleteFunc(slices.Clone(d.Annotations), func(key string) bool { return slices.Contains(s.MissingAnnotations, key) }),
		Resources: slices.DeleteFunc(slices.Clone(d.Resources), func(resource cluster.Resource) bool {
			_, held := s.Extra[resource]
			return !held
		}),
	}
}

// pruneExtra keeps an object of a declared kind whole, and only the metadata of any other.
func (d declared) pruneExtra(e extra) error {
	switch {
	case e.Resource == secrets || e.Object["kind"] == "Secret" && e.Object["apiVersion"] == "v1":
		// An annotation may repeat the data.
		return keptOfOthers.pruneObject(e.Object, nil)
	case !slices.Contains(d.Resources, e.Resource):
		return keptOfOthers.pruneObject(e.Object, d.Annotations)
	}
	unstructured.RemoveNestedField(e.Object, "metadata", "managedFields")
	unstructured.RemoveNestedField(e.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	return nil
}

// markMissing takes out of a file's snapshot what it cannot vouch for, so that the plugins that declared it fail closed.
func (r *reader) markMissing(needs cluster.Needs) (notes []string) {
	const outcome = ", so a plugin that reads %s lets nothing move; run descheduler snapshot with this policy"
	s := &r.snapshot
	if r.ours && r.saved == nil {
		r.saved = r.evident()
	}
	for _, kind := range needs.Resources {
		resource := cluster.ResourceOf(kind)
		_, unreadable := s.Unreadable[resource]
		switch {
		case resource == secrets:
			delete(s.Extra, resource)
			notes = append(notes, "no file holds the data of secrets, so a plugin that reads them lets nothing move")
		case r.ours && slices.Contains(r.saved.Resources, resource):
			s.Extra = join(s.Extra, map[cluster.Resource][]*unstructured.Unstructured{resource: s.Extra[resource]})
		case !unreadable && (r.ours || len(s.Extra[resource]) == 0):
			delete(s.Extra, resource)
			notes = append(notes, fmt.Sprintf("the file was saved without %s"+outcome, resource, "them"))
		}
	}
	for _, key := range needs.Annotations {
		if r.ours && !cluster.CoversAnnotation(keptAnnotations, key) && !cluster.CoversAnnotation(r.saved.Annotations, key) {
			s.MissingAnnotations = append(s.MissingAnnotations, key)
			notes = append(notes, fmt.Sprintf("the file was saved without the annotation %s"+outcome, key, "it"))
		}
	}
	return notes
}

// evident is for a file whose header lists nothing, such as one that was written by hand. What it shows, it has kept.
func (r *reader) evident() *declared {
	found, keys := &declared{}, sets.New[string]()
	for _, o := range r.objects {
		for key := range o.GetAnnotations() {
			keys.Insert(key)
		}
	}
	for _, entry := range r.wanted.Annotations {
		if slices.ContainsFunc(keys.UnsortedList(), func(key string) bool {
			return cluster.CoversAnnotation([]string{entry}, key) && !cluster.CoversAnnotation(keptAnnotations, key)
		}) {
			found.Annotations = append(found.Annotations, entry)
		}
	}
	for resource, objects := range r.snapshot.Extra {
		// Each object has an apiVersion, a kind and metadata in any case.
		if slices.ContainsFunc(objects, func(o *unstructured.Unstructured) bool { return len(o.Object) > 3 }) {
			found.Resources = append(found.Resources, resource)
		}
	}
	return found
}
