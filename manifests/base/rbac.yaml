# Generated from manifests/chart/templates/rbac.yaml by `make manifests`. Do not edit.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "descheduler"
  namespace: "evenkeel"
  labels:
    app.kubernetes.io/instance: evenkeel
    app.kubernetes.io/name: evenkeel
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "evenkeel"
  labels:
    app.kubernetes.io/instance: evenkeel
    app.kubernetes.io/name: evenkeel
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods, resourcequotas]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [kubevirt.io]
    resources: [kubevirts, virtualmachineinstancemigrations, virtualmachineinstances]
    verbs: [list, watch]
  - apiGroups: [metrics.k8s.io]
    resources: [nodes, pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, patch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [kubevirt.io]
    resources: [virtualmachineinstancemigrations]
    verbs: [create, delete, get]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
# For people who run `descheduler plan`, `explain` and `history`. It is bound to nobody.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "evenkeel-view"
  labels:
    app.kubernetes.io/instance: evenkeel
    app.kubernetes.io/name: evenkeel
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods, resourcequotas]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [kubevirt.io]
    resources: [kubevirts, virtualmachineinstancemigrations, virtualmachineinstances]
    verbs: [list, watch]
  - apiGroups: [metrics.k8s.io]
    resources: [nodes, pods]
    verbs: [list]
  - apiGroups: [route.openshift.io]
    resources: [routes]
    resourceNames: [prometheus-k8s]
    verbs: [get]
  - apiGroups: [operator.openshift.io]
    resources: [kubedeschedulers]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [descheduler-state]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "evenkeel"
  labels:
    app.kubernetes.io/instance: evenkeel
    app.kubernetes.io/name: evenkeel
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "evenkeel"
subjects:
  - kind: ServiceAccount
    name: descheduler
    namespace: "evenkeel"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "descheduler-lease"
  namespace: "evenkeel"
  labels:
    app.kubernetes.io/instance: evenkeel
    app.kubernetes.io/name: evenkeel
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [descheduler]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "descheduler-lease"
  namespace: "evenkeel"
  labels:
    app.kubernetes.io/instance: evenkeel
    app.kubernetes.io/name: evenkeel
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "descheduler-lease"
subjects:
  - kind: ServiceAccount
    name: descheduler
    namespace: "evenkeel"
