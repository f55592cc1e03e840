// Package kubevirtevictor holds KubeVirtMigrationEvictor, which moves a VM by
// live migration, follows that to its end, and never stops a VM.
package kubevirtevictor

import (
	"cmp"
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

const name = "KubeVirtMigrationEvictor"

// Plugin is KubeVirtMigrationEvictor. It is on unless disabled, and then VMs stay where they are.
var Plugin = framework.Define(name, func(args pluginArgs) (*evictor, error) {
	return &evictor{args: args}, nil
}).Alias("KubevirtMigrationAware").ByDefault()

const (
	codeNotOptedIn      cluster.Code = "NotOptedIn"
	codeCooldown        cluster.Code = "Cooldown"
	codeMigrating       cluster.Code = "Migrating"
	codeOtherLauncher   cluster.Code = "OtherLauncher"
	codeVMNotRunning    cluster.Code = "VMNotRunning"
	codeNotMigratable   cluster.Code = "NotMigratable"
	codeExternal        cluster.Code = "ExternalEviction"
	codeEvictionStopsVM cluster.Code = "EvictionStopsVM"
	codeKubeVirtTooOld  cluster.Code = "KubeVirtTooOld"

	codeClusterMigrations cluster.Code = "ClusterMigrationLimit"
	codeNodeMigrations    cluster.Code = "NodeMigrationLimit"
	codeDraining          cluster.Code = "Draining"

	codeMigrationOverdue cluster.Code = "MigrationOverdue"
)

// mode is how a VM is asked to move.
type mode string

// The modes.
const (
	modeMigrate mode = "Migrate"
	modeEvict   mode = "Evict"
)

// pluginArgs say which VMs move, how, and how often.
type pluginArgs struct {
	// Mode is Migrate (the default), which sends a VM to the planned node with a migration object,
	// or Evict, which lets the scheduler choose. KubeVirt before 1.6 always gets Evict.
	Mode mode `json:"mode,omitempty"`
	// OptIn moves only the VMs that are annotated descheduler.alpha.kubernetes.io/evict: "true".
	OptIn bool `json:"optIn,omitempty"`
	// MigrationCooldown is how long a VM stays after a migration, or as long as that took if it
	// took longer. Each further migration within migrationHistoryWindow doubles it. The default is 15m.
	MigrationCooldown metav1.Duration `json:"migrationCooldown,omitzero"`
	// MaxMigrationCooldown caps the cooldown. The default is 6h.
	MaxMigrationCooldown metav1.Duration `json:"maxMigrationCooldown,omitzero"`
	// MigrationHistoryWindow is how long a migration, failed or not, lengthens the cooldown. The default is 48h.
	MigrationHistoryWindow metav1.Duration `json:"migrationHistoryWindow,omitzero"`
	// StuckAfter is how long our migration may wait for its target pod to get a node before it is cancelled. The default is 2m.
	StuckAfter metav1.Duration `json:"stuckAfter,omitzero"`
}

// Default fills in what is unset or 0. A default cooldown yields to the bound that the user gave.
func (a *pluginArgs) Default() {
	a.Mode = cmp.Or(a.Mode, modeMigrate)
	longest := cmp.Or(a.MaxMigrationCooldown.Duration, max(6*time.Hour, a.MigrationCooldown.Duration))
	a.MaxMigrationCooldown.Duration = longest
	a.MigrationCooldown.Duration = cmp.Or(a.MigrationCooldown.Duration, min(15*time.Minute, longest.Abs()))
	a.MigrationHistoryWindow.Duration = cmp.Or(a.MigrationHistoryWindow.Duration, 48*time.Hour)
	a.StuckAfter.Duration = cmp.Or(a.StuckAfter.Duration, 2*time.Minute)
}

// Validate lists what is wrong with the args.
func (a *pluginArgs) Validate(path *field.Path) field.ErrorList {
	var errs field.ErrorList
	if a.Mode != modeMigrate && a.Mode != modeEvict {
		errs = append(errs, field.NotSupported(path.Child("mode"), a.Mode, []mode{modeMigrate, modeEvict}))
	}
	notNegative := func(key string, d metav1.Duration) {
		if d.Duration < 0 {
			errs = append(errs, field.Invalid(path.Child(key), d.Duration.String(), "must not be negative"))
		}
	}
	notNegative("migrationCooldown", a.MigrationCooldown)
	notNegative("maxMigrationCooldown", a.MaxMigrationCooldown)
	notNegative("migrationHistoryWindow", a.MigrationHistoryWindow)
	notNegative("stuckAfter", a.StuckAfter)
	if longest := a.MaxMigrationCooldown.Duration; longest > 0 && longest < a.MigrationCooldown.Duration {
		errs = append(errs, field.Invalid(path.Child("maxMigrationCooldown"), longest.String(), "must be at least migrationCooldown"))
	}
	return errs
}

type evictor struct {
	args      pluginArgs
	traffic   traffic
	protected protectedNodes
	// rejected and failed are made when first needed, by rejections and failures.
	rejected map[string]string
	failed   map[attempt]time.Time
}

func (*evictor) Needs() cluster.Needs { return cluster.Needs{Fields: cluster.CoreFields} }

func (e *evictor) Evict(ctx context.Context, clients framework.Clients, move framework.PlannedMove) (framework.Started, error) {
	if move.Action == cluster.Evacuate {
		return evacuate(ctx, clients, move)
	}
	return e.migrate(ctx, clients, move)
}

func (e *evictor) Follow(c *framework.Cycle, moves []cluster.PastMove) []cluster.PastMove {
	view := c.View()
	_, noVMIs := view.Unreadable(cluster.VMIs)
	_, noMigrations := view.Unreadable(cluster.Migrations)
	if noVMIs || noMigrations {
		// What cannot be seen is not thereby over.
		return nil
	}
	for _, vm := range view.VMs() {
		if stall := vm.Stall(); stall != nil {
			c.Note(cluster.Because(stall.Reason.Code, "VM %s/%s stays on %s: %s", vm.Namespace, vm.Name, vm.Status.NodeName, stall.Reason))
		}
	}
	moves = append(moves, adopt(c, moves)...)
	for i := range moves {
		move := &moves[i]
		switch vm := view.VM(move.Namespace, move.VM); {
		case vm == nil || vm.UID != move.Workload:
			fail(move, "the VM is gone")
		case move.Action == cluster.Evacuate:
			e.followEvacuation(c, vm, move)
		default:
			e.followMigration(c, vm, move)
		}
	}
	return moves
}
