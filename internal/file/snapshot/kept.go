package snapshot

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// What is kept of each kind of object. Whatever is not listed is dropped, so that a field which a later
// Kubernetes adds cannot leak. A path passes through lists, and keeps everything under its end.
// "?" is any other key, kept but emptied; "#" is any key whose value is a quantity.
const (
	keptOfAll = `apiVersion kind metadata.{name,namespace,uid,labels,annotations,ownerReferences,generation,creationTimestamp,deletionTimestamp}`

	keptOfNodes = `spec.{taints,unschedulable} status.{allocatable,capacity}.# status.conditions.{type,status,reason,lastHeartbeatTime,lastTransitionTime}`

	keptOfPods = `
		spec.{nodeName,nodeSelector,affinity,tolerations,topologySpreadConstraints,schedulerName,schedulingGates,resourceClaims}
		spec.{priority,priorityClassName,preemptionPolicy,restartPolicy,runtimeClassName,hostNetwork,terminationGracePeriodSeconds}
		spec.{overhead,resources.requests,resources.limits}.#
		spec.{containers,initContainers}.{name,image,restartPolicy,resources.claims,resources.requests.#,resources.limits.#}
		spec.{containers,initContainers}.ports.{containerPort,hostPort,hostIP,protocol}
		spec.volumes.{name,persistentVolumeClaim,emptyDir.medium,?}
		status.{phase,reason,startTime,qosClass,nominatedNodeName,resize,allocatedResources.#,resources.requests.#}
		status.conditions.{type,status,reason,lastTransitionTime}
		status.{containerStatuses,initContainerStatuses,ephemeralContainerStatuses}.{name,ready,restartCount,allocatedResources.#,resources.requests.#}
		status.{containerStatuses,initContainerStatuses,ephemeralContainerStatuses}.{state,lastState}.{waiting,running,terminated}.{reason,exitCode,startedAt,finishedAt}`

	keptOfNamespaces      = `status.phase`
	keptOfPriorityClasses = `value globalDefault preemptionPolicy`
	keptOfBudgets         = `spec.{selector,minAvailable,maxUnavailable,unhealthyPodEvictionPolicy}
		status.{observedGeneration,disruptedPods,disruptionsAllowed,currentHealthy,desiredHealthy,expectedPods}`
	keptOfClaims  = `spec.{accessModes,storageClassName,volumeName,volumeMode} status.phase`
	keptOfVolumes = `spec.{accessModes,storageClassName,nodeAffinity,csi.driver} status.phase`

	keptOfMigrationConfig = `{parallelMigrationsPerCluster,parallelOutboundMigrationsPerNode,nodeDrainTaintKey,completionTimeoutPerGiB,progressTimeout,allowPostCopy,allowAutoConverge,allowWorkloadDisruption}`
	keptOfMigrationState  = `
		status.migrationState.{migrationUid,startTimestamp,endTimestamp,sourceNode,sourcePod,targetNode,targetPod,completed,failed,failureReason,abortRequested,abortStatus,mode}
		status.migrationState.migrationConfiguration.` + keptOfMigrationConfig

	keptOfVMIs = `
		spec.{nodeSelector,affinity,tolerations,topologySpreadConstraints,priorityClassName,schedulerName,evictionStrategy,architecture}
		spec.domain.{resources.requests.#,resources.limits.#,memory.hugepages,memory.#,machine.type}
		spec.domain.cpu.{cores,sockets,threads,model,features,dedicatedCpuPlacement}
		spec.volumes.{name,persistentVolumeClaim,dataVolume}
		status.{phase,nodeName,evacuationNodeName,activePods,migrationMethod,memory.#,currentCPUTopology}
		status.conditions.{type,status,reason,message,lastTransitionTime}` + keptOfMigrationState

	keptOfMigrations = `spec.{vmiName,addedNodeSelector,priority} status.{phase,phaseTransitionTimestamps}
		status.conditions.{type,status,reason,lastTransitionTime}` + keptOfMigrationState

	keptOfKubeVirts = `status.observedKubeVirtVersion
		spec.configuration.{evictionStrategy,cpuModel,developerConfiguration.nodeSelectors,developerConfiguration.cpuAllocationRatio}
		spec.configuration.migrations.` + keptOfMigrationConfig
)

// keptAnnotations are keys, or with a final slash prefixes. Any other annotation may hold a whole manifest.
var keptAnnotations = []string{
	"descheduler.alpha.kubernetes.io/",
	"evenkeel.io/",
	"kubernetes.io/config.mirror",
	"kubernetes.io/config.source",
	"volume.beta.kubernetes.io/storage-class",
	"scheduler.alpha.kubernetes.io/node-selector",
	"openshift.io/node-selector",
	"kubevirt.io/domain",
	"kubevirt.io/evacuationMigration",
	"kubevirt.io/eviction-source",
	"kubevirt.io/migrationJobName",
	"kubevirt.io/workloadUpdateMigration",
}

func keepsAnnotation(key string) bool {
	return slices.ContainsFunc(keptAnnotations, func(kept string) bool {
		return key == kept || strings.HasSuffix(kept, "/") && strings.HasPrefix(key, kept)
	})
}

// fieldMask is a tree of the keys to keep. A leaf keeps all that is under it.
type fieldMask map[string]fieldMask

func newFieldMask(paths string) fieldMask {
	root := fieldMask{}
	for path := range strings.FieldsSeq(keptOfAll + " " + paths) {
		root.add(path)
	}
	return root
}

func (m fieldMask) add(path string) {
	if before, rest, ok := strings.Cut(path, "{"); ok {
		choices, after, _ := strings.Cut(rest, "}")
		for choice := range strings.SplitSeq(choices, ",") {
			m.add(before + choice + after)
		}
		return
	}
	for key := range strings.SplitSeq(path, ".") {
		if m[key] == nil {
			m[key] = fieldMask{}
		}
		m = m[key]
	}
}

// saneQuantity keeps out the likes of 1e999999999, which take minutes to parse.
var saneQuantity = regexp.MustCompile(`^[+-]?[0-9.]{1,40}([a-zA-Z]{0,2}|[eE][+-]?[0-9]{1,2})$`)

// prune drops from a decoded JSON value, in place, what is not to be kept.
func (m fieldMask) prune(value any) error {
	if len(m) == 0 {
		return nil
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			if err := m.prune(item); err != nil {
				return err
			}
		}
	case map[string]any:
		for key, child := range value {
			switch below, listed := m[key]; {
			case child == nil:
				delete(value, key)
			case listed && key != "#" && key != "?":
				if err := below.prune(child); err != nil {
					return fmt.Errorf("%s: %w", key, err)
				}
			case m["#"] != nil:
				if text := fmt.Sprint(child); !saneQuantity.MatchString(text) {
					return fmt.Errorf("%.80s: %.40q is not a quantity such as 500m or 2Gi", key, text)
				}
			case m["?"] != nil:
				value[key] = map[string]any{}
			default:
				delete(value, key)
			}
		}
	}
	return nil
}

// pruneObject prunes a whole object, and its annotations.
func (m fieldMask) pruneObject(object map[string]any) error {
	metadata, _ := object["metadata"].(map[string]any)
	annotations, _ := metadata["annotations"].(map[string]any)
	for key := range annotations {
		if !keepsAnnotation(key) {
			delete(annotations, key)
		}
	}
	return m.prune(object)
}
