package cluster

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// View is a snapshot, indexed, with the moves in flight and the accepted moves applied.
// It belongs to one cycle and one goroutine. The slices that it returns must not be changed.
type View struct {
	snapshot *Snapshot

	nodes       []*Node
	nodesByName map[string]*Node
	pods        []*Pod
	workloads   map[types.UID]*Workload
	vms         []*VM
	flights     []Flight

	namespaces map[string]*corev1.Namespace
	claims     map[types.NamespacedName]*corev1.PersistentVolumeClaim
	budgets    selectorIndex[budget]
	// withAntiAffinity are the active pods with required anti-affinity.
	withAntiAffinity []*Pod
	// changed lists, in order, each node whose free room a move has changed.
	changed   []*Node
	rollbacks int
	// lost counts the nodes that a rehearsal has taken away.
	lost int

	lazyIndexes
}

// lazyIndexes gain an entry when a question first needs it. Only tallies and vacancies change with a move.
type lazyIndexes struct {
	byLabel           map[labelKey]map[string][]*Pod
	byLabelKey        map[string]map[string][]int32
	namespacesByLabel map[label][]string
	nodeLabels        map[string]bool
	taints            *taintIndex
	topologies        map[string]*topology
	rules             map[ruleKey]*rule
	hostCPUs          map[hostCPU]*rule
	vacancies         map[amount]*vacancy
	portHolders       map[port][]portHolder
	portExclusions    map[hostPort]exclusion
	volumes           map[string]*corev1.PersistentVolume
	reaches           map[reach]nodeSet
	claimUsers        map[string]map[string][]*Pod
	claimTallies      map[types.NamespacedName]*tally
	attached          attachIndex
	tenants           map[string]*tenant
	quotas            map[string][]*corev1.ResourceQuota
	terms             map[termKey]*term
	termsBySource     map[termSource]*term
	termLists         map[termList]*termList
	affinities        map[*termList][]*tally
	repellers         *termIndex
	attracting        *termIndex
	nodeScores        map[string]*nodeScores
	eligibles         map[eligibility]eligibleNodes
	spreads           map[spreadKey]spreadCount
	restarts          map[*Pod]*successor

	// gone and scratch are reused from one question to the next.
	gone    []presence
	scratch nodeSet
}

// NewView indexes a snapshot, which it does not change.
func NewView(s *Snapshot) *View {
	v := &View{
		snapshot:    s,
		nodesByName: make(map[string]*Node, len(s.Nodes)),
		namespaces:  make(map[string]*corev1.Namespace, len(s.Namespaces)),
		claims:      make(map[types.NamespacedName]*corev1.PersistentVolumeClaim, len(s.Claims)),
	}
	v.indexNodes()
	for _, namespace := range s.Namespaces {
		v.namespaces[namespace.Name] = namespace
	}
	for _, claim := range s.Claims {
		v.claims[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}] = claim
	}
	v.indexPods()
	v.indexVMs()
	v.indexBudgets()
	v.findFlights()
	return v
}

func (v *View) indexNodes() {
	objects := slices.Clone(v.snapshot.Nodes)
	slices.SortFunc(objects, func(a, b *corev1.Node) int { return strings.Compare(a.Name, b.Name) })
	store := make([]Node, len(objects))
	v.nodes = make([]*Node, len(objects))
	for i, object := range objects {
		store[i] = newNode(object, uint(i))
		v.nodes[i], v.nodesByName[object.Name] = &store[i], &store[i]
	}
}

// book counts the pod where it is or, with a step of -1, takes it out of all counts.
func (p *Pod) book(step int32) {
	if !p.active {
		return
	}
	if p.node != nil {
		p.node.requested.add(&p.requests, int64(step))
		p.node.free.add(&p.requests, -int64(step))
	}
	if p.left != nil {
		p.left.free.add(&p.requests, -int64(step))
	}
	for _, t := range p.tallies {
		t.count(p, step)
	}
}

// relocate takes a pod from its node and, unless to is nil, puts it on another.
func (v *View) relocate(pod *Pod, to *Node, keepsRoom bool) {
	pod.book(-1)
	if from := pod.node; from != nil {
		from.pods = slices.DeleteFunc(slices.Clone(from.pods), func(p *Pod) bool { return p == pod })
		if keepsRoom && pod.active && pod.left == nil {
			pod.left, from.leaving = from, append(slices.Clip(from.leaving), pod)
		}
		v.changed = append(v.changed, from)
	}
	pod.node, pod.moving = to, true
	if to != nil {
		to.pods = append(slices.Clip(to.pods), pod)
		v.changed = append(v.changed, to)
	}
	pod.book(1)
}

// Snapshot returns the objects as they were observed, with no move applied.
func (v *View) Snapshot() *Snapshot { return v.snapshot }

// Nodes returns every node, sorted by name.
func (v *View) Nodes() []*Node { return v.nodes }

// Node returns the node of that name, or nil.
func (v *View) Node(name string) *Node { return v.nodesByName[name] }

// Pods returns every pod, bound or not, sorted by namespace and name.
func (v *View) Pods() []*Pod { return v.pods }

// Pod returns the pod of that name, or nil.
func (v *View) Pod(namespace, name string) *Pod {
	return named(v.pods, namespace, name)
}

// Workload returns the pods of the owner with that UID, or nil if it has none.
func (v *View) Workload(uid types.UID) *Workload { return v.workloads[uid] }

// VMs returns every VM, sorted by namespace and name.
func (v *View) VMs() []*VM { return v.vms }

// VM returns the VM whose VMI has that name, or nil.
func (v *View) VM(namespace, name string) *VM {
	return named(v.vms, namespace, name)
}

// Namespace returns the namespace of that name, or nil.
func (v *View) Namespace(name string) *corev1.Namespace { return v.namespaces[name] }

// Claim returns the persistent volume claim of that name, or nil.
func (v *View) Claim(namespace, name string) *corev1.PersistentVolumeClaim {
	return v.claims[types.NamespacedName{Namespace: namespace, Name: name}]
}

// Load returns the answer to a request. If there is none, the result's Error says so.
func (v *View) Load(request LoadRequest) *Load {
	for _, load := range v.snapshot.Loads {
		if load.Request == request {
			return load
		}
	}
	return &Load{Request: request, Error: "the snapshot holds no such readings from " + string(request.Source)}
}

// Unreadable returns a reason to leave workloads alone if a resource could not be read.
func (v *View) Unreadable(resource Resource) (Reason, bool) {
	why, ok := v.snapshot.Unreadable[resource]
	if !ok {
		return Reason{}, false
	}
	return Because(Unreadable, "%s cannot be read: %s", resource, why), true
}
