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
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/evenkeel-io/descheduler/internal/file/bulk"
	"github.com/evenkeel-io/descheduler/internal/kinds"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// Read reads a snapshot, or the output of kubectl get -o yaml or -o json, of which it keeps
// only what a snapshot for these needs would. The notes say what the file lacks, and what follows from that.
func Read(in io.Reader, needs cluster.Needs) (_ *cluster.Snapshot, notes []string, _ error) {
	r := &reader{wanted: declaredBy(needs), index: map[objectKey]int{}, loads: map[cluster.LoadRequest]*cluster.Load{}, histories: map[cluster.LoadRequest][]*cluster.LoadHistory{}}
	err := bulk.Reader{
		MaxBytes: maxBytes,
		Lists:    map[string]func([]byte) error{"": r.item, "items": r.item, "extra": r.extra, "loads": r.load},
		Rest:     r.document,
	}.Read(in)
	if err != nil {
		return nil, nil, err
	}
	if err := r.endList(metav1.TypeMeta{}); err != nil {
		return nil, nil, err
	}
	if err := r.queue.decode(); err != nil {
		return nil, nil, err
	}
	for request, parts := range r.histories {
		if r.loads[request].History, err = joinHistory(parts); err != nil {
			return nil, nil, fmt.Errorf("loads: %w", err)
		}
	}
	for _, o := range r.objects {
		o.kind.Add(&r.snapshot, o.Object)
	}
	if !r.ours {
		if notes, err = complete(&r.snapshot); err != nil {
			return nil, nil, err
		}
	}
	return &r.snapshot, append(notes, r.markMissing(needs)...), nil
}

type reader struct {
	snapshot cluster.Snapshot
	// wanted is what to keep for plugins, and saved what the header says was kept.
	wanted declared
	saved  *declared
	// ours is set once a Snapshot document has been read.
	ours    bool
	queue   queue
	objects []object
	index   map[objectKey]int
	loads   map[cluster.LoadRequest]*cluster.Load
	// histories holds the parts of each load's history.
	histories map[cluster.LoadRequest][]*cluster.LoadHistory
	// kindless are the items of a list such as PodList, which gives their kind only once.
	kindless [][]byte
	// small are the latest items, which so far have only been counted.
	small [][]byte
}

type object struct {
	kinds.Object
	kind *kinds.Kind
}

type objectKey struct {
	kind            *kinds.Kind
	namespace, name string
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
		return r.endList(metav1.TypeMeta{APIVersion: head.APIVersion, Kind: strings.TrimSuffix(head.Kind, "List")})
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
	r.ours, r.saved = true, h.Declared
	r.snapshot.Time, r.snapshot.KubeVirt.CannotAim, r.snapshot.Unreadable = h.Time, h.CannotAim, h.Unreadable
	return nil
}

// item puts off parsing a run of small items until it ends, so that a flood of them meets the limit on objects early.
func (r *reader) item(data []byte) error {
	if len(data) <= smallItemBytes {
		r.small = append(r.small, data)
		return r.queue.reserve(data)
	}
	if err := r.readWaiting(&r.small, nil); err != nil {
		return err
	}
	return r.itemOf(data, nil)
}

// endList reads the items that still wait, now that their list's kind is known.
func (r *reader) endList(list metav1.TypeMeta) error {
	if err := r.readWaiting(&r.small, nil); err != nil {
		return err
	}
	return r.readWaiting(&r.kindless, &list)
}

// readWaiting reads the items that were set aside, in order, and empties their list.
func (r *reader) readWaiting(waiting *[][]byte, list *metav1.TypeMeta) error {
	items := *waiting
	*waiting = nil
	for i, data := range items {
		items[i] = nil
		r.queue.release(data)
		if err := r.itemOf(data, list); err != nil {
			return err
		}
	}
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
		return r.queue.reserve(data)
	case u.GetKind() == "":
		u.SetGroupVersionKind(list.GroupVersionKind())
	}
	gvk := u.GroupVersionKind()
	if gvk.Kind == "" || gvk.Version == "" {
		return fmt.Errorf("%.253q has no kind or no apiVersion", u.GetName())
	}
	k := kinds.Of(gvk.GroupKind())
	if k == nil {
		if err := checkOtherKind(gvk); err != nil {
			return fmt.Errorf("%.253q: %w", u.GetName(), err)
		}
		plural, _ := meta.UnsafeGuessKindToResource(gvk)
		return r.addExtra(extra{Resource: cluster.ResourceOf(plural), Object: u.Object})
	}
	name := u.GetName()
	describe := func(err error) error {
		if err == nil {
			return nil
		}
		return fmt.Errorf("%s %.253q: %w", k.Kind, name, bulk.Plainly(err))
	}
	if err := masks[k].pruneObject(u.Object, r.wanted.Annotations); err != nil {
		return describe(err)
	}
	kept, err := json.Marshal(u.Object)
	if err != nil {
		return err
	}
	return r.queue.add(kept, func(data []byte) error { return describe(r.add(k, data)) })
}

// checkOtherKind keeps a node or a budget whose kind was mistyped from passing for an object that does not matter.
func checkOtherKind(gvk schema.GroupVersionKind) error {
	if len(validation.IsDNS1035Label(strings.ToLower(gvk.Kind))) > 0 {
		return fmt.Errorf("%.80q is not the name of a kind, such as Node or Pod", gvk.Kind)
	}
	for _, k := range kinds.All {
		if strings.EqualFold(k.Kind, gvk.Kind) && (k.Group == gvk.Group || gvk.Group == "") {
			return fmt.Errorf("there is no kind %q in %.80q (did you mean %q in %q?)", gvk.Kind, gvk.GroupVersion(), k.Kind, k.GroupVersion())
		}
	}
	return nil
}

func (r *reader) add(k *kinds.Kind, data []byte) error {
	o := object{Object: k.New(), kind: k}
	if err := json.Unmarshal(data, o.Object); err != nil {
		return err
	}
	identify(o)
	// kubectl prints an object twice if it is asked twice, as by "all,pods".
	key := objectKey{k, o.GetNamespace(), o.GetName()}
	if i, seen := r.index[key]; seen {
		r.objects[i] = o
		return nil
	}
	r.index[key] = len(r.objects)
	r.objects = append(r.objects, o)
	return nil
}

// identify supplies what the API server would have, for files that were cleaned or written by hand.
// With no UIDs, all pods would count as one workload.
func identify(o object) {
	if o.kind.Namespaced && o.GetNamespace() == "" {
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
	if err := kjson.Unmarshal(data, &e); err != nil {
		return fmt.Errorf("extra: %w", err)
	}
	return r.addExtra(e)
}

func (r *reader) addExtra(e extra) error {
	if err := r.wanted.pruneExtra(e); err != nil {
		return err
	}
	kept, err := json.Marshal(e.Object)
	if err != nil {
		return err
	}
	if r.snapshot.Extra == nil {
		r.snapshot.Extra = map[cluster.Resource][]*unstructured.Unstructured{}
	}
	object := &unstructured.Unstructured{}
	r.snapshot.Extra[e.Resource] = append(r.snapshot.Extra[e.Resource], object)
	return r.queue.add(kept, func(data []byte) error { return kjson.Unmarshal(data, &object.Object) })
}

func (r *reader) load(data []byte) error { return r.queue.add(data, r.addLoad) }

// addLoad joins the parts that Write split a load into.
func (r *reader) addLoad(data []byte) error {
	part := &cluster.Load{}
	if err := json.Unmarshal(data, part); err != nil {
		return fmt.Errorf("loads: %w", bulk.Plainly(err))
	}
	if err := cmp.Or(refuseNulls(data), checkReadings(part)); err != nil {
		return fmt.Errorf("loads: %w", err)
	}
	if part.History != nil {
		r.histories[part.Request] = append(r.histories[part.Request], part.History)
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
