package cluster

import "slices"

// presence is a pod on a node, as the scheduler sees it. A migrating VM has two.
type presence struct {
	pod  *Pod
	node *Node
	// going is set if the pod is terminating or moving away.
	going bool
}

// presences returns where the pod will be and where it is leaving. Either may have no node.
func (p *Pod) presences() [2]presence {
	if !p.active {
		return [2]presence{}
	}
	return [2]presence{{p, p.node, p.terminating}, {p, p.left, true}}
}

// tally counts some pods in each domain of a topology. Each of them
// knows its tallies, so that a move keeps the counts true without a search.
type tally struct {
	topology *topology
	// within, if set, are the only nodes whose pods count.
	within nodeSet
	// settled is set if a pod does not count where it is on its way out.
	settled bool
	members []*Pod
	counts  map[domain]podCount
	total   int32

	// levels, kept for a spread, says how many domains have each count, and least is the lowest that any has.
	levels []int32
	least  int32
	// occupied, kept once FirstFit has wanted it, holds the nodes of the domains whose count is not 0.
	occupied nodeSet
}

type podCount struct{ all, going int32 }

func (h podCount) staying() int32 { return h.all - h.going }

func (v *View) newTally(topologyKey string) *tally {
	return &tally{topology: v.topology(topologyKey), counts: map[domain]podCount{}}
}

func (v *View) newSettledTally(topologyKey string) *tally {
	t := v.newTally(topologyKey)
	t.settled = true
	return t
}

func (t *tally) addPod(pod *Pod) {
	if !pod.active || len(t.members) > 0 && t.members[len(t.members)-1] == pod {
		return
	}
	t.members = append(t.members, pod)
	pod.tallies = append(pod.tallies, t)
	t.count(pod, 1)
}

// domainOf returns the domain in which a pod on the node counts, if any.
func (t *tally) domainOf(node *Node) domain {
	if node == nil || t.within != nil && !t.within.has(node) {
		return nowhere
	}
	return t.topology.domainOf[node.index]
}

// count adds a member's presences, or with a step of -1 takes them away.
func (t *tally) count(pod *Pod, step int32) {
	for _, s := range pod.presences() {
		d := t.domainOf(s.node)
		if d == nowhere || t.settled && s.going {
			continue
		}
		n := t.counts[d]
		n.all += step
		if s.going {
			n.going += step
		}
		t.counts[d] = n
		t.total += step
		if t.occupied != nil {
			t.topology.put(t.occupied, d, n.all > 0)
		}
		if t.levels != nil {
			t.shiftLevel(n.all-step, n.all)
		}
	}
}

func (t *tally) shiftLevel(from, to int32) {
	if int(to) == len(t.levels) {
		t.levels = append(t.levels, 0)
	}
	t.levels[from]--
	t.levels[to]++
	if to < t.least || t.levels[t.least] == 0 {
		t.least = to
	}
}

// countedIn returns the domain in which a presence counts, if any.
func (t *tally) countedIn(s presence) domain {
	if s.node == nil || t.settled && s.going || !slices.Contains(s.pod.tallies, t) {
		return nowhere
	}
	return t.domainOf(s.node)
}

// podCount returns a domain's count without the presences that are gone.
func (q *question) podCount(t *tally, d domain) podCount {
	n := t.counts[d]
	if n.all == 0 {
		return n
	}
	for _, s := range q.gone {
		if t.countedIn(s) == d {
			n.all--
			if s.going {
				n.going--
			}
		}
	}
	return n
}

// exclusion keeps a pod out of every domain in which a member of the tally is.
type exclusion struct {
	*tally
	// except, if set, counts those of the members that do not keep it out.
	except *tally
	code   Code
	// format takes the name of a pod that is in the way, and its place.
	format string
}

func (q *question) checkExclusions() {
	for i := range q.next.exclusions {
		b := &q.next.exclusions[i]
		d := b.domainOf(q.node)
		if d == nowhere {
			continue
		}
		n := q.podCount(b.tally, d)
		if b.except != nil {
			spared := q.podCount(b.except, d)
			n = podCount{n.all - spared.all, n.going - spared.going}
		}
		if q.home {
			n.all -= n.going
		}
		if n.all > 0 && q.refuse() {
			q.say(b.code, b.format, q.blockerName(b, d), b.topology.place(q.node))
		}
	}
	if q.next.overlaps {
		q.checkLaunchers()
	}
}

// blockerName names a member that counts in the domain.
func (q *question) blockerName(b *exclusion, d domain) string {
	blocks := func(pod *Pod) bool {
		presences := pod.presences()
		return slices.ContainsFunc(presences[:], func(s presence) bool {
			return b.domainOf(s.node) == d && b.countedIn(s) == d && (!q.home || !s.going) && !slices.Contains(q.gone, s)
		}) && !slices.Contains(pod.tallies, b.except)
	}
	lists := [][]*Pod{q.node.pods, b.members}
	if b.except != nil {
		// The members are most of the cluster.
		lists = lists[:1]
		for _, node := range b.topology.nodes[d] {
			lists = append(lists, node.pods, node.leaving)
		}
	}
	for _, pods := range lists {
		i := slices.IndexFunc(pods, blocks)
		if i < 0 {
			continue
		}
		if vm := pods[i].vm; vm != nil {
			return "VM " + vm.Namespace + "/" + vm.Name
		}
		return pods[i].String()
	}
	return ""
}
