package topologyspread

import (
	"slices"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// topology is the domains of one key, over the nodes that the scheduler counts for a constraint.
type topology struct {
	*numbering
	pool    cluster.Pool
	domains int
}

// numbering numbers a label's values from 1, so that a node which does not count is in the domain "nowhere".
type numbering struct {
	key     string
	numbers map[*cluster.Node]int
	// members are the nodes of each domain but nowhere.
	members [][]*cluster.Node
}

const nowhere = 0

func newNumbering(key string, nodes []*cluster.Node) *numbering {
	n := &numbering{key: key, numbers: make(map[*cluster.Node]int, len(nodes))}
	byValue := map[string]int{}
	for _, node := range nodes {
		value := node.Labels[key]
		if byValue[value] == nowhere {
			n.members = append(n.members, nil)
			byValue[value] = len(n.members)
		}
		domain := byValue[value]
		n.numbers[node], n.members[domain-1] = domain, append(n.members[domain-1], node)
	}
	return n
}

func (t *topology) domainOf(node *cluster.Node) int {
	if !t.pool.Has(node) {
		return nowhere
	}
	return t.numbers[node]
}

// rule is what tells one constraint from another within a namespace.
type rule struct {
	*topology
	selector            string
	maxSkew, minDomains int
	hard                bool
}

// tally counts the pods of one constraint by domain.
type tally struct {
	rule
	// counted are the pods that the selector matches, and carriers those that have the constraint and may be moved.
	counted, carriers []*cluster.Pod

	// pods is sparse, since a workload of ten may be spread over thousands of hosts.
	pods map[int]int
	// holding[n] is how many domains hold n pods. It keeps least and most known at no cost.
	holding     []int
	least, most int
}

func newTally(r rule) *tally {
	return &tally{rule: r, pods: map[int]int{}, holding: []int{r.domains}}
}

// add changes a domain's count by 1 or -1.
func (t *tally) add(domain, delta int) {
	if domain == nowhere {
		return
	}
	count := t.pods[domain] + delta
	t.pods[domain] = count
	if count == len(t.holding) {
		t.holding = append(t.holding, 0)
	}
	t.holding[count-delta]--
	t.holding[count]++
	t.least, t.most = min(t.least, count), max(t.most, count)
	if t.holding[t.least] == 0 {
		t.least++
	}
	if t.holding[t.most] == 0 {
		t.most--
	}
}

// await counts replicas that have no node yet where the scheduler would rather put them.
func (t *tally) await(replicas int) {
	for domain := 0; replicas > 0 && t.domains > 0; {
		domain = domain%len(t.members) + 1
		if t.pods[domain] == t.least && slices.ContainsFunc(t.members[domain-1], t.pool.Has) {
			t.add(domain, 1)
			replicas--
		}
	}
}

// floor is the count that skew is measured from.
func (t *tally) floor() int {
	if t.domains < t.minDomains {
		return 0
	}
	return t.least
}

func (t *tally) skew() int { return t.most - t.floor() }

func (t *tally) shift(from, to *cluster.Node) {
	t.add(t.domainOf(from), -1)
	t.add(t.domainOf(to), 1)
}

// allows reports whether a counted pod's move leaves the constraint met, or at least no further from it.
// Since no move may fail this for any constraint, two that pull apart cannot hand a pod back and forth.
func (t *tally) allows(from, to *cluster.Node) bool {
	source, target := t.domainOf(from), t.domainOf(to)
	allowed := t.maxSkew
	switch {
	case source == target:
		return true
	case source == nowhere || target == nowhere:
		allowed = max(allowed, t.skew())
	case t.pods[target] < t.pods[source]:
		return true
	}
	t.shift(from, to)
	defer t.shift(to, from)
	return t.skew() <= allowed
}
