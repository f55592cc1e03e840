package framework

import "github.com/evenkeel-io/descheduler/pkg/cluster"

// The codes of the framework's own reasons. docs/reasons.md describes them.
const (
	CodeTooFewNodes   cluster.Code = "TooFewNodes"
	CodeDryRun        cluster.Code = "DryRun"
	CodeOutsideWindow cluster.Code = "OutsideWindow"
	CodeWaitsForRoom  cluster.Code = "WaitsForRoom"
	CodeStale         cluster.Code = "Stale"

	CodePluginFailed    cluster.Code = "PluginFailed"
	CodeAlreadyMoving   cluster.Code = "AlreadyMoving"
	CodeNodeNotSelected cluster.Code = "NodeNotSelected"
	CodeResting         cluster.Code = "Resting"
	CodeCameBack        cluster.Code = "CameBack"
	CodeVMUnclaimed     cluster.Code = "VMUnclaimed"
	CodeVMUnknown       cluster.Code = "VMUnknown"
	CodeAttachmentPod   cluster.Code = "AttachmentPod"
	CodeFinished        cluster.Code = "Finished"
	CodeSourceNotReady  cluster.Code = "SourceNotReady"
	CodeSameNode        cluster.Code = "SameNode"
	CodeNoNodeFits      cluster.Code = "NoNodeFits"
	CodeBudget          cluster.Code = "DisruptionBudget"

	CodeWouldOverheat  cluster.Code = "WouldOverheat"
	CodeLeftRecently   cluster.Code = "LeftRecently"
	CodeNodeAvoided    cluster.Code = "NodeAvoided"
	CodePreferenceLost cluster.Code = "PreferenceLost"
	CodePassedOver     cluster.Code = "PassedOver"
	CodeStaysTogether  cluster.Code = "StaysTogether"

	CodeCycleLimit     cluster.Code = "CycleLimit"
	CodeNodeLimit      cluster.Code = "NodeLimit"
	CodeNamespaceLimit cluster.Code = "NamespaceLimit"
	CodeWorkloadLimit  cluster.Code = "WorkloadLimit"
)
