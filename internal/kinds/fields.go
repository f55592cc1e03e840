package kinds

// What a file keeps of each kind of object. Whatever is not listed is dropped, so that a field which a later
// Kubernetes adds cannot leak. A path passes through lists, and keeps everything under its end.
// "?" is any other key, kept but emptied; "#" is any key whose value is a quantity.
const (
	CommonFields = `apiVersion kind metadata.{name,namespace,uid,labels,annotations,ownerReferences,generation,creationTimestamp,deletionTimestamp}`

	nodeFields = `spec.{taints,unschedulable} status.{allocatable,capacity}.# status.conditions.{type,status,reason,lastHeartbeatTime,lastTransitionTime}`

	podFields = `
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

	namespaceFields     = `status.phase`
	priorityClassFields = `value globalDefault preemptionPolicy`
	budgetFields        = `spec.{selector,minAvailable,maxUnavailable,unhealthyPodEvictionPolicy}
		status.{observedGeneration,disruptedPods,disruptionsAllowed,currentHealthy,desiredHealthy,expectedPods}`
	claimFields   = `spec.{accessModes,storageClassName,volumeName,volumeMode,resources.requests.#} status.phase`
	volumeFields  = `spec.{accessModes,storageClassName,nodeAffinity,csi.driver} status.phase`
	csiNodeFields = `spec.drivers.{name,allocatable}`
	quotaFields   = `spec.{hard.#,scopes,scopeSelector} status.{hard,used}.#`

	migrationConfigFields = `{parallelMigrationsPerCluster,parallelOutboundMigrationsPerNode,bandwidthPerMigration,nodeDrainTaintKey,completionTimeoutPerGiB,progressTimeout,allowPostCopy,allowAutoConverge,allowWorkloadDisruption}`
	migrationStateFields  = `
		status.migrationState.{migrationUid,startTimestamp,endTimestamp,sourceNode,sourcePod,targetNode,targetPod,completed,failed,failureReason,abortRequested,abortStatus,mode}
		status.migrationState.migrationConfiguration.` + migrationConfigFields

	vmiFields = `
		spec.{nodeSelector,affinity,tolerations,topologySpreadConstraints,priorityClassName,schedulerName,evictionStrategy,architecture}
		spec.domain.{resources.requests.#,resources.limits.#,memory.hugepages,memory.#,machine.type}
		spec.domain.cpu.{cores,sockets,threads,model,features,dedicatedCpuPlacement}
		spec.volumes.{name,persistentVolumeClaim,dataVolume}
		status.{phase,nodeName,evacuationNodeName,activePods,migrationMethod,machine.type,memory.#,currentCPUTopology}
		status.conditions.{type,status,reason,message,lastTransitionTime}` + migrationStateFields

	migrationFields = `spec.{vmiName,addedNodeSelector,priority} status.{phase,phaseTransitionTimestamps}
		status.conditions.{type,status,reason,lastTransitionTime}` + migrationStateFields

	kubeVirtFields = `status.observedKubeVirtVersion
		spec.configuration.{evictionStrategy,cpuModel,developerConfiguration.nodeSelectors,developerConfiguration.cpuAllocationRatio,developerConfiguration.memoryOvercommit}
		spec.configuration.migrations.` + migrationConfigFields
)
