//go:build e2e

package e2e

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	registration "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/evenkeel-io/descheduler/test/rig"
	"github.com/evenkeel-io/descheduler/test/rig/faultproxy"
	"github.com/evenkeel-io/descheduler/test/rig/rigtest"
	"github.com/evenkeel-io/descheduler/test/rig/standin"
)

// mortalProfile extends a StormPolicy. It evicts the pods of the workload "mortal", whatever the load.
const mortalProfile = `- name: age
  pluginConfig:
  - name: PodLifeTime
    args: {maxPodLifeTimeSeconds: 1, labelSelector: {matchLabels: {app: mortal}}}
  plugins:
    deschedule:
      enabled: [PodLifeTime]
`

func (o *ordeal) webhooksDown(down bool) {
	o.Tune(func(b *standin.Behaviour) { b.WebhooksDown = down })
}

// pauses causes a pause, removes its cause, and checks that nothing is sent until it is over.
func (o *ordeal) pauses(d *rigtest.Descheduler, cause string, fail, repair func()) {
	o.t.Helper()
	paused, over := o.says(d, "Paused", cause), o.says(d, "The pause is over")
	fail()
	paused()
	o.reads(d, "paused", 1)
	repair()
	over()
	pausing := false
	for _, line := range d.Lines("") {
		switch {
		case strings.Contains(line, `"Paused`):
			pausing = true
		case strings.Contains(line, "The pause is over"):
			pausing = false
		case pausing && (strings.Contains(line, `"Moving"`) || strings.Contains(line, "A move was refused")):
			o.t.Errorf("during the pause: %s", line)
		}
	}
	o.copying(slots)
	o.reads(d, "paused", 0)
}

func TestAStormIsCalmedThroughFaultsOfKubeVirt(t *testing.T) {
	// Once a node has died and a VM is deleted, this is the full storm.
	storm := rig.FullStorm
	storm.VMs++
	o := newOrdeal(t, storm)
	o.Must(o.AddNodes(o.Context(), standin.Node{Name: "node-4"}))
	var kubeVirts kubevirtv1.KubeVirtList
	o.Must(o.Client.List(o.Context(), &kubeVirts))
	kubeVirts.Items[0].Spec.Configuration.MigrationConfiguration = &kubevirtv1.MigrationConfiguration{CompletionTimeoutPerGiB: new(int64(1))}
	o.Must(o.Client.Update(o.Context(), &kubeVirts.Items[0]))
	d := o.Run(o.policy.String())

	var dead string
	var madeBeforeDeath int
	o.suffer("a destination dies", func(t *testing.T, o *ordeal) {
		doomed := o.copying(slots)[0]
		failed := o.says(d, "A move failed", doomed.VM)
		// Until it is reported dead, a node may well be chosen.
		dead = doomed.To
		o.Must(o.Cordon(o.Context(), true, dead))
		madeBeforeDeath = o.made()
		o.Must(o.KillNode(o.Context(), dead))
		o.Must(o.Cordon(o.Context(), false, dead))
		failed()
		o.resumes(madeBeforeDeath)
		if node := o.Placement()["default/"+doomed.VM]; node != doomed.From {
			t.Errorf("%s is on %q, want it still on %s", doomed.VM, node, doomed.From)
		}
	})

	o.suffer("a VM is deleted in mid-move", func(_ *testing.T, o *ordeal) {
		doomed, made := o.copying(slots)[0], o.made()
		failed := o.says(d, "A move failed", doomed.VM)
		o.Must(o.Client.Delete(o.Context(), &kubevirtv1.VirtualMachineInstance{ObjectMeta: metav1.ObjectMeta{Namespace: doomed.Namespace, Name: doomed.VM}}))
		failed()
		o.resumes(made)
	})

	o.suffer("the webhook is down, so it pauses and tries again", func(_ *testing.T, o *ordeal) {
		o.pauses(d, "failed calling webhook", func() {
			open := o.copying(slots)
			o.webhooksDown(true)
			o.finish(open...)
		}, func() { o.webhooksDown(false) })
	})

	o.suffer("migrations fail, so it pauses and tries again", func(_ *testing.T, o *ordeal) {
		// A success starts the count over.
		o.resumes(o.freeSlot())
		o.pauses(d, "the connection to the target broke", func() { o.byDefault(standin.Fail) }, func() { o.byDefault(standin.Hang) })
		failed := o.Ledger().With(standin.Failed)
		last := failed[len(failed)-1]
		o.Await("an event tells of the failure", func() bool {
			var events eventsv1.EventList
			o.Must(o.Client.List(o.Context(), &events))
			return slices.ContainsFunc(events.Items, func(e eventsv1.Event) bool { return e.Reason == "MigrationFailed" && e.Regarding.Name == last.VM })
		})
	})

	o.suffer("a migration that hangs is called off", func(t *testing.T, o *ordeal) {
		impatient := o.policy
		impatient.Evictor += ", stuckAfter: 1s"
		o.Must(d.SetPolicy(impatient.String()))
		d.In(t).AwaitCycles(2)
		calledOff := o.says(d, "Called off a stuck move", "still in phase Running")
		o.resumes(o.freeSlot())
		calledOff()
		o.Must(d.SetPolicy(o.policy.String()))
		o.Await("it is cancelled", func() bool {
			return slices.ContainsFunc(o.Ledger().With(standin.Cancelled), func(m standin.Migration) bool { return !m.Started.IsZero() })
		})
	})

	o.recovers(d, 18)
	for _, m := range o.Ledger().Migrations[madeBeforeDeath:] {
		if m.Aim[corev1.LabelHostname] == dead {
			t.Errorf("migration %v was aimed at the dead node", m)
		}
	}
	if running := len(o.Placement()); running != storm.VMs-1 {
		t.Errorf("%d VMs run, want all but the one that was deleted", running)
	}
}

// In mode Evict, only KubeVirt's webhook keeps an eviction from stopping a VM.
func TestEvictionsStopNoVMAndBreakNoBudgetThroughFaults(t *testing.T) {
	o := newOrdeal(t, rig.SmallStorm)
	o.policy.Evictor += ", mode: Evict"
	proxy, evictions := o.APIProxy(), faultproxy.Writes("/eviction")
	webhooks := &registration.ValidatingWebhookConfiguration{}
	o.Must(o.Client.Get(o.Context(), client.ObjectKey{Name: "virt-api-validator"}, webhooks))
	o.webhooksDown(true)
	d := o.RunWith(rig.Launch{Policy: o.policy.String() + mortalProfile, APIServer: proxy.URL})

	o.suffer("the webhook is down", func(t *testing.T, o *ordeal) {
		if line := d.In(t).AwaitLog("failed calling webhook"); !strings.Contains(line, "A move was refused") {
			t.Errorf("the log says: %s", line)
		}
		o.holdsStill(0)
	})

	o.suffer("the webhook is gone", func(t *testing.T, o *ordeal) {
		o.Must(o.Client.Delete(o.Context(), webhooks))
		d.In(t).AwaitLog("the eviction would stop the VM")
		o.holdsStill(0)
	})

	o.suffer("an eviction's reply is lost", func(t *testing.T, o *ordeal) {
		unclear := o.says(d, "no clear answer")
		fault := proxy.Inject(faultproxy.Fault{LoseReply: true, Times: 1, Match: func(r *http.Request) bool {
			// Only the body tells an eviction from the dry run before it, which names no requester.
			if !evictions(r) {
				return false
			}
			body, err := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			return err == nil && bytes.Contains(body, []byte("requested-by"))
		}})
		webhooks.ResourceVersion = ""
		o.webhooksDown(false)
		o.Must(o.Client.Create(o.Context(), webhooks))
		o.strikes(fault, 1)
		unclear()
		o.copying(slots)
		sent := proxy.Count(evictions)
		d.In(t).AwaitCycles(2)
		if sent = proxy.Count(evictions) - sent; sent > 0 {
			t.Errorf("%d more evictions were sent with no slot free", sent)
		}
	})

	o.suffer("the replies to all evictions of a Deployment are lost", func(t *testing.T, o *ordeal) {
		const replicas, minAvailable = 3, 2
		mortal, ours := rig.App("mortal"), faultproxy.Writes("/pods/mortal")
		fault := proxy.Inject(faultproxy.Fault{Match: ours, LoseReply: true})
		budget := &policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "mortal"},
			Spec:       policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(minAvailable)), Selector: metav1.SetAsLabelSelector(mortal)},
		}
		o.Must(o.Client.Create(o.Context(), budget))
		o.Must(o.Deploy(o.Context(), rig.Deployment("mortal", replicas, "10m"), replicas))
		o.strikes(fault, replicas)
		o.Must(d.SetPolicy(o.policy.String()))
		d.In(t).AwaitCycles(2)

		o.Await("the evictions show", func() bool { return len(o.Ledger().Ended(mortal)) > 0 })
		ledger := o.Ledger()
		for _, pod := range ledger.Ended(mortal) {
			if sent := proxy.Count(faultproxy.Writes("/pods/" + pod.Name + "/")); sent != 1 {
				t.Errorf("%s was evicted %d times", pod.Name, sent)
			}
			if ready := ledger.ReadyAt(mortal, pod.Ended); ready < minAvailable {
				t.Errorf("%d pods were ready once %s was evicted, and the budget wants %d", ready, pod.Name, minAvailable)
			}
		}
	})
	o.recovers(d, 7)
}
