apiVersion: v1
items:
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      example.com/bmc-password: s3cret
    creationTimestamp: "2026-01-01T00:00:00Z"
    labels:
      cpu-model.node.kubevirt.io/Icelake: "true"
      kubernetes.io/hostname: east
      kubevirt.io/schedulable: "true"
      topology.kubernetes.io/zone: a
    name: east
    uid: 0b0c0000-0000-4000-8000-000000000001
  spec:
    providerID: metal://s3cret
    taints:
    - effect: NoSchedule
      key: dedicated
      value: shop
  status:
    allocatable:
      cpu: 7500m
      example.com/gpu: "1"
      memory: 32Gi
      pods: "110"
    conditions:
    - lastHeartbeatTime: "2026-01-05T11:59:00Z"
      message: s3cret
      status: "True"
      type: Ready
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    labels:
      kubernetes.io/hostname: west
      kubevirt.io/schedulable: "true"
      topology.kubernetes.io/zone: b
    name: west
    uid: 0b0c0000-0000-4000-8000-000000000002
  status:
    allocatable:
      cpu: "8"
      memory: 32Gi
      pods: "110"
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"spec":{"containers":[{"env":[{"name":"PASSWORD","value":"s3cret"}]}]}}
    creationTimestamp: "2026-01-04T00:00:00Z"
    labels:
      app: db
    name: db-0
    namespace: shop
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: StatefulSet
      name: db
      uid: 0b0c0000-0000-4000-8000-000000000003
    uid: 0b0c0000-0000-4000-8000-000000000004
  spec:
    affinity:
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
        - labelSelector:
            matchLabels:
              app: db
          topologyKey: kubernetes.io/hostname
    containers:
    - args:
      - --password=s3cret
      command:
      - s3cret
      env:
      - name: PASSWORD
        value: s3cret
      image: db:17
      lifecycle:
        postStart:
          exec:
            command:
            - s3cret
      livenessProbe:
        httpGet:
          httpHeaders:
          - name: Authorization
            value: s3cret
          port: 80
      name: db
      ports:
      - containerPort: 5432
        hostPort: 5432
      resources:
        requests:
          cpu: 500m
          example.com/gpu: "1"
    ephemeralContainers:
    - command:
      - s3cret
      name: debug
    initContainers:
    - args:
      - s3cret
      name: init
      resources:
        requests:
          cpu: "9"
    nodeName: east
    priority: 10
    tolerations:
    - key: dedicated
      operator: Exists
    volumes:
    - name: data
      persistentVolumeClaim:
        claimName: data
    - csi:
        driver: example.com
        volumeAttributes:
          token: s3cret
      name: inline
    - gitRepo:
        repository: https://user:s3cret@example.com/repo
      name: git
    - hostPath:
        path: /s3cret
      name: host
  status:
    conditions:
    - message: s3cret
      status: "True"
      type: Ready
    containerStatuses:
    - image: db:17
      imageID: ""
      lastState:
        terminated:
          exitCode: 1
          message: could not log in with s3cret
      name: db
      ready: true
      restartCount: 1
    phase: Running
    startTime: "2026-01-04T00:00:00Z"
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      descheduler.alpha.kubernetes.io/evict: "false"
    creationTimestamp: "2026-01-05T11:30:00Z"
    labels:
      app: db
    name: db-1
    namespace: shop
    uid: 0b0c0000-0000-4000-8000-000000000005
  spec:
    containers:
    - image: db:17
      name: db
      ports:
      - containerPort: 5432
        hostPort: 5432
    nodeName: west
    nodeSelector:
      topology.kubernetes.io/zone: b
  status:
    phase: Running
    startTime: "2026-01-05T11:30:00Z"
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      kubevirt.io/domain: till
    creationTimestamp: "2026-01-05T11:55:00Z"
    labels:
      kubevirt.io: virt-launcher
    name: virt-launcher-till-x7k2p
    namespace: shop
    ownerReferences:
    - apiVersion: kubevirt.io/v1
      controller: true
      kind: VirtualMachineInstance
      name: till
      uid: 0b0c0000-0000-4000-8000-000000000006
    uid: 0b0c0000-0000-4000-8000-000000000007
  spec:
    containers:
    - image: virt-launcher
      name: compute
    nodeName: east
    volumes:
    - emptyDir: {}
      name: private
  status:
    phase: Running
- apiVersion: kubevirt.io/v1
  kind: VirtualMachineInstance
  metadata:
    annotations:
      hooks.kubevirt.io/hookSidecars: s3cret
    creationTimestamp: "2026-01-04T00:00:00Z"
    name: till
    namespace: shop
    uid: 0b0c0000-0000-4000-8000-000000000006
  spec:
    accessCredentials:
    - userPassword:
        propagationMethod:
          qemuGuestAgent: {}
        source:
          secret:
            secretName: s3cret
    domain:
      cpu:
        cores: 2
        model: Icelake
      devices: {}
      firmware:
        kernelBoot:
          kernelArgs: password=s3cret
        serial: s3cret
      memory:
        guest: 4Gi
    readinessProbe:
      exec:
        command:
        - s3cret
    volumes:
    - cloudInitNoCloud:
        networkData: s3cret
        userData: |
          #cloud-config
          password: s3cret
      name: cloudinit
    - dataVolume:
        name: data
      name: root
  status:
    conditions:
    - status: "True"
      type: LiveMigratable
    migrationState:
      completed: true
      endTimestamp: "2026-01-05T11:56:00Z"
      migrationUid: 0b0c0000-0000-4000-8000-000000000008
      sourceNode: west
      startTimestamp: "2026-01-05T11:55:30Z"
      targetNode: east
    nodeName: east
    phase: Running
- apiVersion: kubevirt.io/v1
  kind: VirtualMachineInstanceMigration
  metadata:
    creationTimestamp: "2026-01-05T11:55:00Z"
    name: till-1
    namespace: shop
    uid: 0b0c0000-0000-4000-8000-000000000008
  spec:
    sendTo:
      connectURL: s3cret
      migrationID: s3cret
    vmiName: till
  status:
    phase: Succeeded
- apiVersion: kubevirt.io/v1
  kind: KubeVirt
  metadata:
    name: kubevirt
    namespace: kubevirt
  spec:
    configuration:
      evictionStrategy: LiveMigrate
      migrations:
        parallelOutboundMigrationsPerNode: 1
      smbios:
        sku: s3cret
    customizeComponents:
      patches:
      - patch: s3cret
        resourceName: virt-api
        resourceType: Deployment
        type: merge
- apiVersion: v1
  kind: Namespace
  metadata:
    name: shop
- apiVersion: scheduling.k8s.io/v1
  description: s3cret
  kind: PriorityClass
  metadata:
    name: high
  value: 5
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata:
    name: db
    namespace: shop
  spec:
    minAvailable: 2
    selector:
      matchLabels:
        app: db
  status:
    currentHealthy: 1
    desiredHealthy: 2
    disruptionsAllowed: 0
    expectedPods: 2
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    annotations:
      cdi.kubevirt.io/storage.import.endpoint: https://example.com/disk?token=s3cret
    name: data
    namespace: shop
  spec:
    accessModes:
    - ReadWriteMany
    volumeName: pv-1
  status:
    phase: Bound
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    name: pv-1
  spec:
    csi:
      driver: example.com
      volumeAttributes:
        password: s3cret
      volumeHandle: s3cret
    mountOptions:
    - password=s3cret
    nodeAffinity:
      required:
        nodeSelectorTerms:
        - matchExpressions:
          - key: topology.kubernetes.io/zone
            operator: In
            values:
            - a
- apiVersion: v1
  kind: Secret
  metadata:
    name: password
    namespace: shop
  stringData:
    password: s3cret
kind: List
metadata:
  resourceVersion: ""
