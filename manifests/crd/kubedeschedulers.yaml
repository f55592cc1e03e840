# For clusters without OpenShift's descheduler operator. Where that is installed, keep its CRD.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kubedeschedulers.operator.openshift.io
spec:
  group: operator.openshift.io
  scope: Namespaced
  names:
    kind: KubeDescheduler
    listKind: KubeDeschedulerList
    plural: kubedeschedulers
    singular: kubedescheduler
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Mode, type: string, jsonPath: .spec.mode}
        - {name: Profiles, type: string, jsonPath: .spec.profiles}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: KubeDescheduler chooses the descheduler's built-in profiles and tunes them.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              properties:
                profiles:
                  description: The profiles to run, in order. `descheduler profiles` describes them and their conflicts.
                  type: array
                  x-kubernetes-list-type: set
                  minItems: 1
                  items:
                    type: string
                    enum:
                      - AffinityAndTaints
                      - AffinityRules
                      - MakeRoom
                      - TopologyAndDuplicates
                      - SoftTopologyAndDuplicates
                      - LifecycleAndUtilization
                      - LongLifecycle
                      - DevPreviewLongLifecycle
                      - CompactAndScale
                      - EvictPodsWithLocalStorage
                      - EvictPodsWithPVC
                      - KubeVirtRelieveAndMigrate
                      - DevKubeVirtRelieveAndMigrate
                deschedulingIntervalSeconds:
                  description: The time from the start of one cycle to the start of the next. With 0, one cycle runs.
                  type: integer
                  format: int32
                  minimum: 0
                mode:
                  description: Predictive only plans. Automatic moves workloads.
                  type: string
                  enum: [Predictive, Automatic]
                  default: Predictive
                evictionLimits:
                  description: Caps on the moves of one cycle, those in flight included.
                  type: object
                  properties:
                    total: {description: In the whole cluster., type: integer, format: int32, minimum: 0}
                    node: {description: Off one node., type: integer, format: int32, minimum: 0}
                managementState:
                  description: Whether the descheduler is to follow this resource.
                  type: string
                  enum: [Managed, Unmanaged, Force, Removed]
                logLevel:
                  description: How much the descheduler logs.
                  type: string
                  enum: ["", Normal, Debug, Trace, TraceAll]
                  default: Normal
                operatorLogLevel:
                  description: How much OpenShift's operator logs.
                  type: string
                  enum: ["", Normal, Debug, Trace, TraceAll]
                  default: Normal
                observedConfig:
                  description: Written by OpenShift's operator. servingInfo holds TLS settings.
                  type: object
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                unsupportedConfigOverrides:
                  description: Accepted, and has no effect.
                  type: object
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                profileCustomizations:
                  description: Changes to the chosen profiles.
                  type: object
                  properties:
                    podLifetime:
                      description: The age at which LifecycleAndUtilization evicts a pod, such as 24h.
                      type: string
                    thresholdPriority:
                      description: Pods of this priority or higher stay. Not with thresholdPriorityClassName.
                      type: integer
                      format: int32
                    thresholdPriorityClassName:
                      description: Pods of this class's priority or higher stay.
                      type: string
                    namespaces:
                      description: Where workloads may be moved. Give one list, not both.
                      type: object
                      properties:
                        included: {description: Only in these., type: array, items: {type: string}}
                        excluded: {description: Never in these., type: array, items: {type: string}}
                    devLowNodeUtilizationThresholds:
                      description: Fixed low and high bounds, in percent. Low is 10/30, Medium 20/50, High 40/70.
                      type: string
                      enum: ["", Low, Medium, High]
                    devDeviationThresholds:
                      description: >-
                        Bounds below and above the mean, in points, for the KubeVirt profile. Low is 10/10,
                        Medium 20/20, High 30/30. The asymmetric ones have 0 below.
                      type: string
                      enum: ["", Low, Medium, High, AsymmetricLow, AsymmetricMedium, AsymmetricHigh]
                    devHighNodeUtilizationThresholds:
                      description: The use below which CompactAndScale empties a node. Minimal is 10%, Modest 20%, Moderate 30%.
                      type: string
                      enum: ["", Minimal, Modest, Moderate]
                    devActualUtilizationProfile:
                      description: How load is scored, such as PrometheusCPUCombined, or "query:" and your own PromQL.
                      type: string
                    devEnableEvictionsInBackground:
                      description: Follow evictions that finish in the background.
                      type: boolean
                    devEnableSoftTainter:
                      description: False turns the KubeVirt profile's soft taints off.
                      type: boolean
                    devMigrationCooldown:
                      description: How long a VM stays after a migration, such as 15m.
                      type: string
                    devMaxMigrationCooldown:
                      description: The longest that this rest grows for a VM that migrates often, such as 6h.
                      type: string
                    devMigrationHistoryWindow:
                      description: How long a migration counts toward that growth, such as 48h.
                      type: string
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                observedGeneration: {type: integer, format: int64}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: {type: integer, format: int64}
