//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/test/rig"
	"github.com/evenkeel-io/descheduler/test/rig/faultproxy"
	"github.com/evenkeel-io/descheduler/test/rig/rigtest"
	"github.com/evenkeel-io/descheduler/test/rig/standin"
)

// slots is how many migrations KubeVirt lets leave one node at a time.
const slots = 2

var (
	// middlingStorm takes 8 migrations at least.
	middlingStorm   = rig.Storm{VMs: 13, Cores: 16}
	migrationWrites = faultproxy.Writes("virtualmachineinstancemigrations")
	// foreignTaint is as like ours as somebody else's can be.
	foreignTaint = corev1.Taint{Key: "nodeutilization.descheduler.openshift.io/theirs", Value: "x", Effect: corev1.TaintEffectPreferNoSchedule}
)

// ordeal is one storm that meets a chain of faults. Its migrations hang until the test ends them, so each
// fault strikes in mid-migration with work left to do, and a migration too many breaks KubeVirt's limits.
type ordeal struct {
	*rigtest.Cluster
	t      *testing.T
	policy rig.StormPolicy
	// fates holds how each migration is to end, by when it was created. Only Tune may touch it.
	fates map[time.Time]standin.Fate
}

func newOrdeal(t *testing.T, storm rig.Storm) *ordeal {
	t.Helper()
	o := &ordeal{Cluster: rigtest.New(t), t: t, fates: map[time.Time]standin.Fate{}}
	o.policy = o.Storm(storm)
	// No cooldown is to hide a VM that would be moved twice.
	o.policy.Evictor = "migrationCooldown: 1s, maxMigrationCooldown: 1s"
	o.taint("node-1", foreignTaint)
	o.byDefault(standin.Hang)
	return o
}

// suffer runs one fault as a subtest, and ends the test if that fails or any harm is done. It needs those before it.
func (o *ordeal) suffer(name string, fault func(t *testing.T, o *ordeal)) {
	o.t.Helper()
	passed := o.t.Run(name, func(t *testing.T) {
		in := &ordeal{Cluster: o.In(t), t: t, policy: o.policy, fates: o.fates}
		fault(t, in)
		in.Must(o.Harm())
		for _, change := range o.Ledger().Taints {
			if !change.Added && change.Taint.Value != "evenkeel" {
				t.Errorf("%s lost the taint %s", change.Node, change.Taint.ToString())
			}
		}
	})
	if !passed {
		o.t.FailNow()
	}
}

// recovers lets every migration succeed, and checks that balance comes within so many moves: a quarter more than it takes, plus one.
func (o *ordeal) recovers(d *rigtest.Descheduler, mostMoves int) {
	o.t.Helper()
	o.suffer("balance is reached once the faults end", func(t *testing.T, o *ordeal) {
		o.byDefault(standin.Succeed)
		d.In(t).Calms()
		o.Await("the hot taint is lifted", func() bool { return !o.tainted() })
		if moves := o.Ledger().With(standin.Succeeded); len(moves) > mostMoves {
			t.Errorf("it took %d moves, want at most %d", len(moves), mostMoves)
		}
	})
}

func (o *ordeal) byDefault(fate standin.Fate) {
	o.Tune(func(b *standin.Behaviour) {
		b.Fate = func(m standin.Migration) standin.Fate {
			if own, decided := o.fates[m.Created]; decided {
				return own
			}
			return fate
		}
	})
}

func (o *ordeal) taint(node string, taint corev1.Taint) {
	o.t.Helper()
	o.Must(o.EditNode(o.Context(), node, func(n *corev1.Node) { n.Spec.Taints = append(n.Spec.Taints, taint) }))
}

// tainted reports whether node-1 has the hot taint.
func (o *ordeal) tainted() (tainted bool) {
	for _, change := range o.Ledger().Taints {
		if change.Node == "node-1" && change.Taint.Key == hotTaint {
			tainted = change.Added
		}
	}
	return tainted
}

func (o *ordeal) made() int { return len(o.Ledger().Migrations) }

// copying waits until at least so many migrations are copying memory, and returns them.
func (o *ordeal) copying(count int) (open []standin.Migration) {
	o.t.Helper()
	o.Await(fmt.Sprintf("%d migrations are copying", count), func() bool {
		open = slices.DeleteFunc(o.Ledger().With(standin.Unfinished), func(m standin.Migration) bool { return m.Started.IsZero() })
		return len(open) >= count
	})
	return open
}

// outcome waits for a migration's end.
func (o *ordeal) outcome(of standin.Migration) standin.Outcome {
	o.t.Helper()
	o.Await(fmt.Sprintf("migration %v ends", of), func() bool {
		all := o.Ledger().Migrations
		of = all[slices.IndexFunc(all, func(m standin.Migration) bool { return m.Created.Equal(of.Created) })]
		return of.Outcome != standin.Unfinished
	})
	return of.Outcome
}

// finish lets migrations succeed. It returns how many had been made before that, for resumes and holdsStill.
func (o *ordeal) finish(migrations ...standin.Migration) (made int) {
	o.t.Helper()
	made = o.made()
	for _, m := range migrations {
		o.Tune(func(*standin.Behaviour) { o.fates[m.Created] = standin.Succeed })
		o.outcome(m)
	}
	return made
}

// freeSlot finishes the oldest migration.
func (o *ordeal) freeSlot() (made int) {
	o.t.Helper()
	return o.finish(o.copying(1)[0])
}

// resumes waits for a further migration to be copying.
func (o *ordeal) resumes(made int) {
	o.t.Helper()
	o.Await("another migration is copying", func() bool {
		return slices.ContainsFunc(o.Ledger().Migrations[made:], func(m standin.Migration) bool { return !m.Started.IsZero() })
	})
}

func (o *ordeal) holdsStill(made int) {
	o.t.Helper()
	if late := o.Ledger().Migrations[made:]; len(late) > 0 {
		o.t.Errorf("nothing should have moved, and yet: %v", late)
	}
}

// strikes waits until a fault has met so many requests.
func (o *ordeal) strikes(fault *faultproxy.Injection, times int) {
	o.t.Helper()
	o.Await(fmt.Sprintf("the fault has struck %d times", times), func() bool { return fault.Hits() >= times })
}

// says returns a wait for a line with all these fragments, among those logged after this call.
func (o *ordeal) says(d *rigtest.Descheduler, fragments ...string) (await func()) {
	from := len(d.Log())
	return func() {
		o.t.Helper()
		d.In(o.t).Eventually(func() error {
			for line := range strings.Lines(d.Log()[from:]) {
				if !slices.ContainsFunc(fragments, func(f string) bool { return !strings.Contains(line, f) }) {
					return nil
				}
			}
			return fmt.Errorf("no new line of the log has %q", fragments)
		})
	}
}

// reads waits until a metric, summed over its labels, has a value.
func (o *ordeal) reads(d *rigtest.Descheduler, name string, want float64) {
	o.t.Helper()
	d.In(o.t).Eventually(func() error {
		metrics, err := d.Metrics(o.Context())
		if got := metrics.Sum("descheduler_"+name, nil); err == nil && got != want {
			return fmt.Errorf("%s is %v, want %v", name, got, want)
		}
		return err
	})
}

func (o *ordeal) ready(d *rigtest.Descheduler) {
	o.t.Helper()
	d.In(o.t).Eventually(func() error {
		_, err := d.Get(o.Context(), "/readyz")
		return err
	})
}

// aliveButUnready waits until /readyz fails, and checks that /healthz does not, since a restart would fix nothing.
func (o *ordeal) aliveButUnready(d *rigtest.Descheduler) {
	o.t.Helper()
	o.Await("/readyz fails", func() bool {
		_, err := d.Get(o.Context(), "/readyz")
		return err != nil && strings.Contains(err.Error(), http.StatusText(http.StatusServiceUnavailable))
	})
	_, err := d.Get(o.Context(), "/healthz")
	o.Must(err)
}

func electing(lease, renewDeadline string) []string {
	return []string{
		"--leader-elect", "--leader-elect-resource-namespace=" + rig.Account.Namespace, "--leader-elect-retry-period=500ms",
		"--leader-elect-lease-duration=" + lease, "--leader-elect-renew-deadline=" + renewDeadline,
	}
}
