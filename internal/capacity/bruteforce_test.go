package capacity_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/internal/report"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

// model is a small cluster in plain numbers, so that the check shares no code with what it checks.
type model struct {
	hosts  []host
	guests []guest
}

type host struct {
	name, zone    string
	cores, gib    int
	ssd, cordoned bool
}

type guest struct {
	host, cores, gib int
	// apart names the guests that may not share its node, if it is not "".
	apart     string
	vm, wants bool
}

// admits reports whether a guest could start on a host beside those that are there.
func (m model) admits(h int, g guest) bool {
	host := m.hosts[h]
	for _, other := range m.guests {
		if other.host == h {
			host.cores, host.gib = host.cores-other.cores, host.gib-other.gib
			if g.apart != "" && g.apart == other.apart {
				return false
			}
		}
	}
	return g.cores <= host.cores && g.gib <= host.gib && (host.ssd || !g.wants)
}

// bears tries every way to restart the guests of the lost hosts.
func (m model) bears(lost []string) bool {
	gone := func(h host) bool { return slices.Contains(lost, h.name) }
	i := slices.IndexFunc(m.guests, func(g guest) bool { return gone(m.hosts[g.host]) })
	if i < 0 {
		return true
	}
	for h, host := range m.hosts {
		if !gone(host) && !host.cordoned && m.admits(h, m.guests[i]) {
			next := model{m.hosts, slices.Clone(m.guests)}
			if next.guests[i].host = h; next.bears(lost) {
				return true
			}
		}
	}
	return false
}

func randomModel(r *rand.Rand) (m model) {
	for i := range 4 + r.IntN(3) {
		m.hosts = append(m.hosts, host{fmt.Sprint("n", i), fmt.Sprint(i % 3), 8 + 4*r.IntN(2), 64 + 32*r.IntN(2), r.IntN(3) > 0, r.IntN(12) == 0})
	}
	for range len(m.hosts) * (2 + r.IntN(3)) {
		g := guest{r.IntN(len(m.hosts)), 1 + r.IntN(3), 4 + r.IntN(28), []string{"", "", "", "x", "y"}[r.IntN(5)], r.IntN(3) > 0, r.IntN(6) == 0}
		if m.admits(g.host, g) {
			m.guests = append(m.guests, g)
		}
	}
	return m
}

func (m model) build() *world {
	w := newWorld()
	for _, h := range m.hosts {
		node := w.AddNode(h.name)
		for name, amount := range ft.Resources(fmt.Sprint(h.cores), fmt.Sprint(h.gib, "Gi")) {
			node.Status.Allocatable[name] = amount
		}
		node.Labels[zone], node.Labels["ssd"], node.Spec.Unschedulable = h.zone, fmt.Sprint(h.ssd), h.cordoned
	}
	for i, g := range m.guests {
		options := []ft.PodOption{ft.Requesting(fmt.Sprint(g.cores), fmt.Sprint(g.gib, "Gi")), ft.Labelled("app", g.apart), func(pod *corev1.Pod) {
			if g.wants {
				pod.Spec.NodeSelector = map[string]string{"ssd": "true"}
			}
			if g.apart != "" {
				pod.Spec.Affinity = apartFrom(g.apart)
			}
		}}
		if !g.vm {
			w.AddPod(fmt.Sprint("g", i), m.hosts[g.host].name, options...)
			continue
		}
		vm := w.AddVM(fmt.Sprint("g", i), m.hosts[g.host].name, options...)
		vm.VMI.Spec.NodeSelector, vm.VMI.Spec.Affinity = vm.Pod.Spec.NodeSelector, vm.Pod.Spec.Affinity
	}
	return w
}

func TestALossIsNeverCalledBearableWhereBruteForceFindsThatItIsNot(t *testing.T) {
	var can, cannot, missed, spare int
	for seed := range uint64(400) {
		m := randomModel(rand.New(rand.NewPCG(seed, 14)))
		w, n := m.build(), len(m.hosts)
		for lose, cases := range map[string]int{"1": n, "2": n * (n - 1) / 2, zone: 3} {
			answer := w.assess(t, lose)
			if len(answer.Losses) != cases || answer.Bearable == slices.ContainsFunc(answer.Losses, func(l report.Loss) bool { return l.Stranded > 0 }) {
				t.Errorf("seed %d, --lose %s: %d cases of %d: %s", seed, lose, len(answer.Losses), cases, answer.Verdict)
			}
			for _, loss := range answer.Losses {
				if !m.bears(loss.Nodes) {
					if cannot++; loss.Stranded == 0 {
						t.Errorf("seed %d: %s is said to be bearable", seed, loss.Name)
					}
					continue
				}
				can, missed = can+1, missed+min(1, loss.Stranded)
				if len(answer.Spare) > 0 && !m.bears(slices.Concat(answer.Spare, loss.Nodes)) {
					t.Errorf("seed %d: %s cannot be lost with %v switched off", seed, loss.Name, answer.Spare)
				}
			}
			spare += len(answer.Spare)
		}
	}
	t.Logf("%d losses cannot be borne and %d can, of which %d are said not to be; %d nodes are spare", cannot, can, missed, spare)
	if min(can, cannot) < 1000 || spare < 50 || missed*100 > can {
		t.Error("want many of each kind, and at most 1% of false alarms")
	}
}
