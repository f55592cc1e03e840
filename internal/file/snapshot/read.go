package snapshot

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/evenkeel-io/descheduler/internal/file/bulk"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// The limits on a file, beside those that package bulk sets on each item.
const (
	maxBytes   = 4 << 30
	maxObjects = 1_000_000
)

// Read reads a snapshot, or the output of kubectl get -o yaml or -o json, of which it keeps
// only what a snapshot would. The notes say what the file lacks, and what follows from that.
func Read(in io.Reader) (_ *cluster.Snapshot, notes []string, _ error) {
	r := &reader{places: map[objectKey]int{}, loads: map[cluster.LoadRequest]*cluster.Load{}}
	err := bulk.Reader{
		MaxBytes: maxBytes,
		Lists:    map[string]func([]byte) error{"": r.item, "items": r.item, "extra": r.extra, "loads": r.load},
		Rest:     r.document,
	}.Read(in)
	if err = cmp.Or(err, r.adopt(metav1.TypeMeta{})); err != nil {
		return nil, nil, err
	}
	for _, o := range r.objects {
		o.kind.add(&r.snapshot, o.Object)
	}
	if !r.ours {
		if notes, err = complete(&r.snapshot); err != nil {
			return nil, nil, err
		}
	}
	return &r.snapshot, notes, nil
}

type reader struct {
	snapshot cluster.Snapshot
	// ours is set once a Snapshot document has been read.
	ours    bool
	count   int
	objects []object
	places  map[objectKey]int
	loads   map[cluster.LoadRequest]*cluster.Load
	// kindless are the items of a list such as PodList, which gives their kind only once.
	kindless [][]byte
}

type object struct {
	metav1.Object
	kind *kind
}

type objectKey struct {
	kind            *kind
	namespace, name string
}

func (r *reader) countOne() error {
	if r.count++; r.count > maxObjects {
		return fmt.Errorf("more than %d objects, which is the limit", maxObjects)
	}
	return nil
}

func (r *reader) document(data []byte) error {
	var head struct {
		metav1.TypeMeta `json:",inline"`
		Items           *[]struct{} `json:"items"`
	}
	if err := json.Unmarshal(data, &head); err != nil {
		return bulk.Plainly(err)
	}
	switch group, _, _ := strings.Cut(head.APIVersion, "/"); {
	case head.Kind == "" && head.Items != nil:
		// kubectl writes a list's kind after its items.
		return fmt.Errorf("the list has no kind: %w", bulk.ErrCutShort)
	case head.Kind == "":
		return errors.New("a document has no kind; give a snapshot, or the output of kubectl get -o yaml or -o json")
	case group == "evenkeel.io" && head.Kind == kindName:
		return r.header(data, head.APIVersion)
	case head.Kind == "Plan" && group == "evenkeel.io", head.Kind == "DeschedulerPolicy", head.Kind == "Config" && group == "v1":
		return fmt.Errorf("this is a %s, not a snapshot or kubectl's output", head.Kind)
	case head.Items != nil:
		return r.adopt(metav1.TypeMeta{APIVersion: head.APIVersion, Kind: strings.TrimSuffix(head.Kind, "List")})
	}
	return r.item(data)
}

func (r *reader) header(data []byte, version string) error {
	if version != apiVersion {
		return fmt.Errorf("a snapshot of version %.80q, but this release reads only %s; use a newer one", version, apiVersion)
	}
	var h header
	switch err := json.Unmarshal(data, &h); {
	case err != nil:
		return bulk.Plainly(err)
	case r.ours:
		return errors.New("more than one snapshot; give one to a file")
	case h.Time.IsZero():
		return errors.New("the snapshot has no time")
	}
	r.ours = true
	r.snapshot.Time, r.snapshot.KubeVirt.CannotAim, r.snapshot.Unreadable = h.Time, h.CannotAim, h.Unreadable
	return nil
}

func (r *reader) item(data []byte) error {
	if err := r.countOne(); err != nil {
		return err
	}
	return r.itemOf(data, nil)
}

// adopt reads the items that were waiting for their list's kind.
func (r *reader) adopt(list metav1.TypeMeta) error {
	for _, data := range r.kindless {
		if err := r.itemOf(data, &list); err != nil {
			return err
		}
	}
	r.kindless = nil
	return nil
}

func (r *reader) itemOf(data []byte, list *metav1.TypeMeta) error {
	var u unstructured.Unstructured
	if err := kjson.Unmarshal(data, &u.Object); err != nil || u.Object == nil {
		return errors.New("a list holds something that is not a Kubernetes object")
	}
	switch {
	case u.GetName() == "":
		return fmt.Errorf("an object (kind %.80q) has no metadata.name", u.GetKind())
	case u.GetKind() == "" && list == nil:
		r.kindless = append(r.kindless, data)
		return nil
	case u.GetKind() == "":
		u.SetGroupVersionKind(list.GroupVersionKind())
	}
	gvk := u.GroupVersionKind()
	if gvk.Kind == "" || gvk.Version == "" {
		return fmt.Errorf("%.253q has no kind or no apiVersion", u.GetName())
	}
	k := kindOf(gvk.GroupKind())
	if k == nil {
		plural, _ := meta.UnsafeGuessKindToResource(gvk)
		return r.addExtra(extra{Resource: resourceOf(plural), Object: u.Object})
	}
	if err := r.add(k, u.Object); err != nil {
		return fmt.Errorf("%s %.253q: %w", k.Kind, u.GetName(), err)
	}
	return nil
}

func resourceOf(gvr schema.GroupVersionResource) cluster.Resource {
	return cluster.Resource(gvr.GroupResource().String())
}

func (r *reader) add(k *kind, fields map[string]any) error {
	if err := k.kept.siftObject(fields); err != nil {
		return err
	}
	// By way of JSON, because its errors name the field.
	kept, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	o := object{Object: k.fresh(), kind: k}
	if err := json.Unmarshal(kept, o.Object); err != nil {
		return bulk.Plainly(err)
	}
	identify(o)
	// kubectl prints an object twice if it is asked twice, as by "all,pods".
	key := objectKey{k, o.GetNamespace(), o.GetName()}
	if i, seen := r.places[key]; seen {
		r.objects[i] = o
		return nil
	}
	r.places[key] = len(r.objects)
	r.objects = append(r.objects, o)
	return nil
}

// identify supplies what the API server would have, for files that were cleaned or written by hand.
// With no UIDs, all pods would count as one workload.
func identify(o object) {
	if o.kind.namespaced && o.GetNamespace() == "" {
		o.SetNamespace(metav1.NamespaceDefault)
	}
	uid := func(kind, name string) types.UID { return types.UID(kind + ":" + o.GetNamespace() + ":" + name) }
	o.SetUID(cmp.Or(o.GetUID(), uid(o.kind.Kind, o.GetName())))
	owners := o.GetOwnerReferences()
	for i := range owners {
		owners[i].UID = cmp.Or(owners[i].UID, uid(owners[i].Kind, owners[i].Name))
	}
}

func (r *reader) extra(data []byte) error {
	var e extra
	if err := cmp.Or(r.countOne(), kjson.Unmarshal(data, &e)); err != nil {
		return fmt.Errorf("extra: %w", err)
	}
	return r.addExtra(e)
}

func (r *reader) addExtra(e extra) error {
	if r.snapshot.Extra == nil {
		r.snapshot.Extra = map[cluster.Resource][]*unstructured.Unstructured{}
	}
	r.snapshot.Extra[e.Resource] = append(r.snapshot.Extra[e.Resource], &unstructured.Unstructured{Object: e.Object})
	return keptOfOthers.siftObject(e.Object)
}

// load joins the parts that Write split a load into.
func (r *reader) load(data []byte) error {
	part := &cluster.Load{}
	if err := cmp.Or(r.countOne(), json.Unmarshal(data, part)); err != nil {
		return fmt.Errorf("loads: %w", bulk.Plainly(err))
	}
	if err := cmp.Or(refuseNulls(data), checkReadings(part)); err != nil {
		return fmt.Errorf("loads: %w", err)
	}
	whole := r.loads[part.Request]
	if whole == nil {
		r.loads[part.Request] = part
		r.snapshot.Loads = append(r.snapshot.Loads, part)
		return nil
	}
	whole.Nodes, whole.Unknown = join(whole.Nodes, part.Nodes), join(whole.Unknown, part.Unknown)
	whole.Pods, whole.VMs = join(whole.Pods, part.Pods), join(whole.VMs, part.VMs)
	return nil
}

func join[K comparable, V any](whole, part map[K]V) map[K]V {
	if whole == nil {
		return part
	}
	maps.Copy(whole, part)
	return whole
}
