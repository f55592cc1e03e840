package report

import (
	"slices"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// Advice is what a reason's code means, and what a person could do about it.
type Advice struct {
	Code    cluster.Code `json:"code"`
	Meaning string       `json:"meaning"`
	Change  string       `json:"change"`
}

// topic is a section of docs/reasons.md.
type topic struct {
	title  string
	advice []Advice
}

// adviceFor returns the advice for each code once, in order. A third party's code has none.
func adviceFor(codes []cluster.Code) (found []Advice) {
	var seen []cluster.Code
	for _, code := range codes {
		if slices.Contains(seen, code) {
			continue
		}
		seen = append(seen, code)
		for _, t := range topics {
			found = append(found, where(t.advice, func(a Advice) bool { return a.Code == code })...)
		}
	}
	return found
}

const (
	wait       = "Nothing: it passes by itself."
	permanent  = "Nothing: no setting lifts this."
	protection = " to DefaultEvictor's `podProtections.defaultDisabled`"
	extra      = " from DefaultEvictor's `podProtections.extraEnabled`."
)

var topics = []topic{
	{"The workload is protected", []Advice{
		{"MirrorPod", "It is the API server's copy of a static pod.", permanent},
		{"StaticPod", "Only its kubelet can move it.", permanent},
		{"Terminating", "It is being deleted.", wait},
		{"Finished", "It has finished, so it adds no load.", "Nothing: moving it would balance nothing."},
		{"OptedOut", "An annotation asks that it stay.", "Remove the annotation. For a VM, remove it from the VirtualMachine's template."},
		{"DaemonSetPod", "A DaemonSet would put it straight back.", "Nothing, as a rule. To allow it, add `DaemonSetPods`" + protection + "."},
		{"SystemCritical", "It has a system-critical priority.", "Nothing, as a rule. To allow it, add `SystemCriticalPods`" + protection + "."},
		{"PriorityThreshold", "Its priority is not below the threshold.", "Raise DefaultEvictor's `priorityThreshold`, or give it a lower PriorityClass."},
		{"NoOwner", "Nothing would replace it.", "Run it under a Deployment, StatefulSet or Job, or annotate it `descheduler.alpha.kubernetes.io/evict: \"true\"`."},
		{"LocalStorage", "It has an emptyDir or hostPath volume, as every VM's pod does.", "For VMs, add `PodsWithLocalStorage` to DefaultEvictor's `podProtections.disabledForVMs`. For a pod whose local data may be lost, annotate it `descheduler.alpha.kubernetes.io/evict: \"true\"`."},
		{"VolumeClaim", "It uses a protected persistent volume claim.", "For VMs, add `PodsWithPVC` to DefaultEvictor's `podProtections.disabledForVMs`. For all pods, remove `PodsWithPVC`" + extra},
		{"ResourceClaim", "It has resource claims, and those are protected.", "Remove `PodsWithResourceClaims`" + extra},
		{"NoBudget", "Only pods under a disruption budget may be evicted.", "Give it a PodDisruptionBudget, or remove `PodsWithoutPDB`" + extra},
		{"TooFewReplicas", "Its owner has too few pods.", "Add replicas, or lower DefaultEvictor's `minReplicas`."},
		{"TooYoung", "It started too lately.", "Wait, or lower DefaultEvictor's `minPodAge`."},
		{"NotAVM", "Only VMs are moved.", "Drop `--vms-only` (the chart's `vmsOnly`), or DefaultEvictor's `vmsOnly`."},
		{"NotSelected", "A label selector leaves it out.", "Label it to match, or widen `labelSelector`."},
		{"NamespaceExcluded", "The policy leaves its namespace out.", "Change `namespaces` or `evictableNamespaces` in the plugin's args."},
		{"NamespaceNotSelected", "A namespace selector leaves it out.", "Label the namespace to match, or widen DefaultEvictor's `namespaceLabelSelector`."},
		{"NodeNotSelected", "The profile does not cover the node.", "Widen `nodeSelector`, in the policy or in the profile."},
		{"DisruptionBudget", "A disruption budget allows no eviction now.", "Wait until its other pods are ready, add a replica, or loosen the budget."},
		{"RefusedByPlugin", "A plugin written for upstream refused it, and such plugins give no reason.", "See that plugin's args and its log."},
	}},
	{"The VM cannot or may not migrate", []Advice{
		{"NotMigratable", "KubeVirt cannot live-migrate it.", "Fix what KubeVirt names, and restart the VM. The usual causes are a volume that is not ReadWriteMany, a bridge on the pod network, and host devices."},
		{"NotOptedIn", "Only annotated VMs are moved.", "Annotate the VirtualMachine's template `descheduler.alpha.kubernetes.io/evict: \"true\"`, or turn `optIn` (`--vm-opt-in`) off."},
		{"Cooldown", "It was migrated lately.", "Wait, or lower KubeVirtMigrationEvictor's `migrationCooldown`."},
		{"EvictionStopsVM", "It can only be evicted, and that would shut it down.", "Set its `evictionStrategy` to `LiveMigrate`, or use `mode: Migrate` on KubeVirt 1.6 or later."},
		{"KubeVirtTooOld", "This KubeVirt cannot move it safely.", "Upgrade KubeVirt to 1.3 or later."},
		{"ExternalEviction", "Another controller moves it.", "Change its `evictionStrategy` from `External`, if nothing relies on that."},
		{"VMNotRunning", "It is starting or stopping.", wait},
		{"Migrating", "It is migrating already.", wait},
		{"OtherLauncher", "Another of its launcher pods is still there.", "Wait. If that pod never finishes, look at the VM's last migration."},
		{"AttachmentPod", "The pod holds a VM's hotplugged volumes.", "Nothing: it moves with its VM."},
		{"SourceNotReady", "Its node is not ready, so its memory cannot be copied.", "Fix the node."},
		{"VMUnclaimed", "No evictor of the profile migrates VMs.", "Take KubeVirtMigrationEvictor out of the profile's `plugins.evict.disabled`."},
		{"VMUnknown", "The pod runs a VM whose VMI was not found.", "Wait, if the VM is being deleted. With `--from`, add the VMIs to the file."},
		{cluster.QuotaExceeded, "A ResourceQuota has no room for its target pod, which runs beside the source during a migration.", "Raise the quota by the size of the namespace's largest VM."},
		{cluster.MigrationBlocked, "A migration or evacuation was asked for, and KubeVirt is not carrying it out.", "Remove the cause that is named."},
		{"MigrationOverdue", "A migration is taking too long, and cannot safely be called off.", "Look at the migration and its target pod."},
	}},
	{"It does not fit", []Advice{
		{"NoNodeFits", "No node that could receive it has a place for it.", "Fix one of the reasons that `explain` gives for each node, or add a node."},
		{cluster.InsufficientRoom, "The node's requests or pod slots are taken.", "Lower its requests, or free room. A migrating VM needs room on both nodes."},
		{"NodeCordoned", "The node is cordoned.", "Run `kubectl uncordon`."},
		{"NodeNotReady", "The node is not ready.", "Fix the node."},
		{cluster.NodeDeleting, "The node is being deleted.", permanent},
		{"UntoleratedTaint", "The node has a taint that it does not tolerate.", "Add a toleration, or remove the taint."},
		{"NodeSelectorMismatch", "The node lacks a label that it selects.", "Label more nodes, or loosen its `nodeSelector`."},
		{"NodeAffinityMismatch", "The node does not meet its required node affinity.", "Label more nodes, or make the affinity preferred."},
		{"PodAffinityUnmet", "No pod that it must be near is there.", "Make the affinity preferred, or widen its `topologyKey`."},
		{"PodAntiAffinity", "A pod that it must avoid is there.", "Add a node, or make the anti-affinity preferred."},
		{"RepelledByPod", "Another pod's anti-affinity keeps it away.", "Add a node, or loosen that pod's anti-affinity."},
		{"SpreadViolated", "It would break a hard spread constraint.", "Raise `maxSkew`, or use `whenUnsatisfiable: ScheduleAnyway`."},
		{"HostPortTaken", "A host port that it needs is in use.", "Drop the `hostPort`, or add a node."},
		{"VolumeOutOfReach", "Its volume is tied to other nodes.", "Add a node where the volume is, or move the data to shared storage."},
		{cluster.AttachLimit, "The node has as many volumes attached as its CSI driver allows.", "Move a workload with volumes off the node, or add a node."},
		{"ClaimInUse", "Another pod holds its ReadWriteOncePod claim.", "Use an access mode that two pods can share."},
		{"ClaimUnusable", "One of its claims is missing, unbound or being deleted.", "Fix the claim."},
		{"DeviceClaimed", "It claims devices, and which nodes have them free is not known.", "Move it by hand."},
		{"CPUMismatch", "The node's processor cannot run this guest.", "Give the VM a CPU model that all nodes support, and restart it."},
		{"InvalidConstraint", "One of its selectors does not parse.", "Fix the selector."},
		{"NoRoom", "The VM is Pending for lack of room, and the policy makes none.", "Add the profile `MakeRoom`, or a node."},
		{"CannotMakeRoom", "The VM is Pending, and no migrations would let it start.", "Add a node, lower its requests, or remove the cause that keeps another VM in place."},
		{"RoomReserved", "The room is kept for a VM that is Pending.", wait},
		{"NodeNeeded", "The node cannot be switched off.", "Free room on the other nodes, or ask about a smaller loss with `--lose`."},
		{"SameNode", "A plugin proposed the node that it is on.", "Report it to the plugin's author."},
	}},
	{"The move would not help", []Advice{
		{"NoColdNode", "No node is cold enough to receive.", "Add a node, or raise `thresholds`."},
		{"NotCold", "The node is too busy to receive.", "Raise `thresholds`. With `useDeviationThresholds`, lower them."},
		{"TooFewColdNodes", "Too few nodes are cold for balancing to start.", "Lower `numberOfNodes`."},
		{"WouldOverheat", "Its load would make the destination hot.", "Nothing, if its neighbours can leave instead. Otherwise add a larger node, or raise `targetThresholds`."},
		{"GainTooSmall", "The relief is not worth the move's cost, or a protected VM would only move to fill another node.", "Nothing, if the gain is 0 or the VM is protected. Otherwise raise `aggressiveness`."},
		{"NodeAvoided", "A node that could take its load has somebody's `PreferNoSchedule` taint, so the scheduler would avoid it.", "Remove the taint, or have the workload tolerate it."},
		{"OutOfMemory", "By the readings, the node has too little memory free for what it really uses.", "Free memory there, or add a node."},
		{"PreferenceLost", "A preferred rule favours its own node, and gives way only to contention.", "Add or free a node that suits it as well, or drop the preference."},
		{"PassedOver", "The scheduler would put its replacement on another node.", "Nothing, if soft taints are the cause: they follow the load. Otherwise see the pod's preferred rules."},
		{"StaysTogether", "Another workload's required affinity needs it, and cannot move along.", "Let that workload move too. Only VMs that can be sent to a chosen node move as a group, within the limits of one cycle."},
		{"CannotEmpty", "Packing empties a node wholly or not at all.", "See why the other pod stays."},
		{"KeptEmpty", "Packing keeps an empty node empty.", "Nothing, or turn HighNodeUtilization off."},
		{"LeftRecently", "It left that node within the hour.", wait},
		{"UsuallyCool", "The node is busier than usual, but has room, so nothing is kept waiting.", "Nothing. To even out present load, set `history` (`--load-history`) to 0."},
		{"Contention", "The node's workloads are short of CPU or memory, or their history says that they will be again.", "Nothing, if moves relieve it. Otherwise see why its workloads stay, or add a node."},
		{"Saturated", "Every node that may take workloads is short of CPU or memory.", "Add nodes, or stop workloads."},
		{"NotSustained", "The node has not been hot for long enough.", "Wait, or lower `sustainedFor`."},
		{"CameBack", "Its last replacement came straight back to this node.", "Enable SoftTainter, so that the scheduler avoids hot nodes, or see what draws the pod there."},
		{"AwaitsReplacement", "Another replica was just evicted, and its replacement has no node yet.", wait},
		{"RequiredRuleBroken", "A required rule of its own does not hold, and no move restores it now.", "See the reasons that follow, or change the rule."},
		{"PreferredRuleBroken", "A preferred rule of its own does not hold, and no move restores it now.", "See the reasons that follow, or drop the preference."},
		{"NoBetterNode", "No other node would suit it better.", "Add or free a node that meets what it asks for."},
		{"HasItsShare", "The node holds its share of the replicas already.", "Add or free a node that holds fewer."},
		{"NotPreferred", "It likes the node no better than its own.", "Add or free a node that matches more of its preferred affinity."},
		{"EmptierNode", "Packing never moves a pod to an emptier node.", permanent},
		{"FewUnderUsedNodes", "Too few nodes are under-used for packing to start.", "Lower `numberOfNodes`."},
		{"TooFewNodes", "Fewer than two nodes are ready and selected.", "Add a node, or widen `nodeSelector`."},
	}},
	{"It has to wait", []Advice{
		{"AlreadyMoving", "It is being moved already.", wait},
		{"CycleLimit", "The cycle has as many moves as it may.", "Wait for the next cycle, or raise `maxNoOfPodsToEvictTotal`."},
		{"NodeLimit", "As many workloads are leaving its node as may.", "Wait for the next cycle, or raise the limit that is named."},
		{"NamespaceLimit", "As many are moving in its namespace as may.", "Wait for the next cycle, or raise `maxNoOfPodsToEvictPerNamespace`."},
		{"WorkloadLimit", "Its fellow replicas are moving or not ready.", "Wait until they are ready, or raise `maxNoOfPodsToEvictPerWorkload`."},
		{"ClusterMigrationLimit", "KubeVirt runs as many migrations as it may.", "Wait, or raise `parallelMigrationsPerCluster` in the KubeVirt resource."},
		{"NodeMigrationLimit", "KubeVirt runs as many migrations off this node as it may.", "Wait, or raise `parallelOutboundMigrationsPerNode` in the KubeVirt resource."},
		{"Draining", "A node is being drained, and its VMs go first.", "Wait. If the drain is stuck, finish it or call it off."},
		{"WaitsForRoom", "Another workload must leave its destination first.", wait},
		{"MakingRoom", "The VM is Pending, and others are being migrated so that it can start.", wait},
		{"Settling", "The readings have not caught up with recent moves.", wait},
		{"Resting", "Its last move failed or was refused.", "Fix what made it fail. The back-off ends by itself."},
		{"Manual", "Its `evenkeel.io/automation` is `manual`, so a run only plans its moves.", "Apply the plan, or remove the annotation."},
		{"Paused", "Somebody has paused the descheduler, or several moves in a row have failed.", "Run descheduler resume. After failed moves, fix their cause: that pause ends by itself."},
		{"DryRun", "The descheduler, or the profile, only plans.", "Drop `--dry-run` (the chart's `dryRun`) or the profile's `dryRun`, or set the KubeDescheduler's `mode` to `Automatic`."},
		{"NotStarted", "The move was planned, and the descheduler could not or might not start it.", "Remove the cause that is named. The next cycle plans again."},
		{"OutsideWindow", "The profile acts only at certain times.", "Wait, or change its `windows`."},
		{"Stale", "The cluster has changed since the move was planned.", "Plan again."},
	}},
	{"Something is not known", []Advice{
		{"LoadUnknown", "There is no usable reading of a node's load.", "Run `descheduler doctor`. With `--from`, take a snapshot with this policy."},
		{"NoReading", "There is no reading of the workload's own use.", "Wait, if it is new. Otherwise have Prometheus scrape cAdvisor and KubeVirt, or set `podQuery`."},
		{"NoPressure", "Pressure (PSI) is not reported, so only use counts.", "Read load from Prometheus, and boot the nodes with `psi=1`."},
		{"NoHistory", "There is no history of load, so present load stands for usual load.", "Wait: it builds up. With Prometheus, run `descheduler doctor`. With `--from`, take a snapshot with this policy."},
		{"AwaitsHistory", "The history of load is still being read, and only contention is relieved until it is.", wait},
		{"LoadNote", "There is something to know about the readings.", "See the note."},
		{"SustainSkipped", "A single cycle could not tell how long a node has been hot.", "Read load from Prometheus, or run with `--descheduling-interval`."},
		{"Unreadable", "A kind of object that the verdict depends on cannot be read.", "Grant `list` and `watch` on it. With `--from`, add it to the file."},
		{"PluginFailed", "A plugin failed, so its verdict is not known.", "See the failure in the plan or the log."},
		{"NothingToFollow", "SoftTainter has no balancer to tell it which nodes are hot.", "Enable LowNodeUtilization in the same profile."},
		{"UnknownAffinityType", "A value of `nodeAffinityType` has no effect.", "Use one of the values that the note names."},
	}},
}
