package topologyspread

import (
	"container/heap"
	"slices"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/framework/strategy"
)

// leveller evens out the constraints of one namespace.
type leveller struct {
	c                 *framework.Cycle
	unsettled         strategy.Unsettled
	evictsWithoutRoom bool
	tallies           []*tally
	// counting holds the tallies that each pod's move would change. It is made once one of them is skewed.
	counting map[*cluster.Pod][]*tally
}

// levelAll levels the hard constraints or the soft ones.
func (l *leveller) levelAll(hard bool) {
	for _, t := range l.tallies {
		if t.hard != hard || t.skew() <= t.maxSkew {
			continue
		}
		if l.counting == nil {
			l.counting = map[*cluster.Pod][]*tally{}
			for _, other := range l.tallies {
				for _, pod := range other.counted {
					l.counting[pod] = append(l.counting[pod], other)
				}
			}
		}
		l.level(t)
	}
}

// level always takes from the fullest domain, which needs the fewest moves.
func (l *leveller) level(t *tally) {
	for sources := l.sources(t); sources.Len() > 0 && !l.c.Full(); sources.settle() {
		pod := sources.take()
		if pod.Moving() {
			continue
		}
		from := pod.Node()
		if t.pods[t.domainOf(from)]-t.floor() <= t.maxSkew {
			return
		}
		if l.unsettled.Holds(l.c, pod) {
			continue
		}
		l.send(pod, t)
		if !pod.Moving() {
			continue
		}
		for _, counting := range l.counting[pod] {
			counting.shift(from, pod.Node())
			if pod.Node() == nil {
				counting.await(1)
			}
		}
	}
}

// send moves a pod to an emptiest domain, or else to any that is emptier by two.
func (l *leveller) send(pod *cluster.Pod, t *tally) {
	move := framework.Move{Pod: pod, Rank: framework.Should, Reason: "its spread over " + t.key + " is uneven"}
	if t.hard {
		move.Rank = framework.Must
	}
	atMost := func(count int) framework.Search {
		return framework.Search{Among: func(node *cluster.Node) bool {
			domain := t.domainOf(node)
			return domain != nowhere && t.pods[domain] <= count && l.allowed(pod, node, t)
		}}
	}
	most := t.pods[t.domainOf(pod.Node())] - 2
	found := l.c.Place(move, atMost(min(t.least, most)))
	if found.To == nil && most > t.least {
		found = l.c.Place(move, atMost(most))
	}
	if move.To = found.To; move.To == nil && !l.lacksOnlyRoom(pod, t, atMost(most)) {
		l.c.Stay(pod, strategy.WhyNowhere(move, found)...)
		return
	}
	l.c.Propose(move)
}

// lacksOnlyRoom reports whether a pod may be evicted with nowhere to go, since one more node like an existing one would take it.
func (l *leveller) lacksOnlyRoom(pod *cluster.Pod, t *tally, lower framework.Search) bool {
	view := l.c.View()
	return l.evictsWithoutRoom && t.hard && view.FirstFit(pod, view.Nodes()) == nil && slices.ContainsFunc(l.c.Nodes(), func(node *cluster.Node) bool {
		return lower.Among(node) && !slices.ContainsFunc(view.Fit(pod, node), func(r cluster.Reason) bool { return r.Code != cluster.InsufficientRoom })
	})
}

// allowed judges all the constraints that count the pod together. A soft one never holds up a hard one.
func (l *leveller) allowed(pod *cluster.Pod, to *cluster.Node, uneven *tally) bool {
	return !slices.ContainsFunc(l.counting[pod], func(t *tally) bool { return (t.hard || !uneven.hard) && !t.allows(pod.Node(), to) })
}

// sources queues, by domain, the pods whose move would lower a domain that is over its bound.
func (l *leveller) sources(t *tally) *sources {
	s := &sources{}
	byDomain := map[int]*source{}
	strategy.Sort(l.c, t.carriers)
	for turn, pod := range slices.Compact(t.carriers) {
		domain := t.domainOf(pod.Node())
		if pod.Moving() || t.pods[domain]-t.floor() <= t.maxSkew || !slices.Contains(l.counting[pod], t) {
			continue
		}
		if byDomain[domain] == nil {
			byDomain[domain] = &source{tally: t, domain: domain}
			*s = append(*s, byDomain[domain])
		}
		byDomain[domain].pods = append(byDomain[domain].pods, candidate{pod, turn})
	}
	for _, each := range *s {
		each.height = t.pods[each.domain]
	}
	heap.Init(s)
	return s
}

// source is a domain with the pods that it has yet to offer, the most expendable first.
type source struct {
	tally          *tally
	domain, height int
	pods           []candidate
}

// candidate is a pod with its place in the order in which pods should move.
type candidate struct {
	pod  *cluster.Pod
	turn int
}

// sources is a heap with the fullest domain on top.
type sources []*source

// take returns the next pod of the top domain. Call settle once its fate is counted.
func (s *sources) take() *cluster.Pod { return (*s)[0].pods[0].pod }

func (s *sources) settle() {
	top := (*s)[0]
	if top.pods, top.height = top.pods[1:], top.tally.pods[top.domain]; len(top.pods) == 0 {
		heap.Pop(s)
	} else {
		heap.Fix(s, 0)
	}
}

func (s sources) Len() int      { return len(s) }
func (s sources) Swap(i, j int) { s[i], s[j] = s[j], s[i] }
func (s sources) Less(i, j int) bool {
	if s[i].height != s[j].height {
		return s[i].height > s[j].height
	}
	return s[i].pods[0].turn < s[j].pods[0].turn
}
func (s *sources) Push(item any) { *s = append(*s, item.(*source)) }
func (s *sources) Pop() any {
	last := (*s)[len(*s)-1]
	*s = (*s)[:len(*s)-1]
	return last
}
