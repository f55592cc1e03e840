# Generated from manifests/chart/templates/state.yaml by `make manifests`. Do not edit.
---
# The descheduler fills this in. It is left empty here, so that an upgrade resets nothing.
apiVersion: v1
kind: ConfigMap
metadata:
  name: "descheduler-state"
  namespace: "evenkeel"
  labels:
    app.kubernetes.io/instance: evenkeel
    app.kubernetes.io/name: evenkeel
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "descheduler-state"
  namespace: "evenkeel"
  labels:
    app.kubernetes.io/instance: evenkeel
    app.kubernetes.io/name: evenkeel
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [descheduler-state]
    verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "descheduler-state"
  namespace: "evenkeel"
  labels:
    app.kubernetes.io/instance: evenkeel
    app.kubernetes.io/name: evenkeel
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "descheduler-state"
subjects:
  - kind: ServiceAccount
    name: descheduler
    namespace: "evenkeel"
