{{/*
A role and its binding. Takes root, name and rules (as text); optionally a namespace, which
makes it a Role; another account than descheduler; and annotations. Given clusterRole in
place of rules, it binds that existing role.
*/}}
{{- define "evenkeel.grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- if .rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "evenkeel.metadata" . }}
rules:
  {{- trim .rules | nindent 2 }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "evenkeel.metadata" . }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .clusterRole | default .name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ .account | default "descheduler" }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}

{{- define "evenkeel.rules.read" -}}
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
{{- end }}

{{- define "evenkeel.rules.taint" -}}
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, patch]
{{- end }}

{{- define "evenkeel.rules.run" -}}
{{ include "evenkeel.rules.read" . }}
{{ include "evenkeel.rules.taint" . }}
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
- apiGroups: [kubevirt.io]
  resources: [virtualmachineinstancemigrations]
  verbs: [create, delete, get]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
{{- with .Values.extraRules }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "evenkeel.rules.lease" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [descheduler]
  verbs: [get, update]
{{- end }}

{{- define "evenkeel.rules.state" -}}
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [descheduler-state]
  verbs: [get, list, watch, patch]
{{- end }}

{{- define "evenkeel.rules.token" -}}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ .name | quote }}]
  verbs: [get, list, watch]
{{- end }}

{{- define "evenkeel.rules.kubeDescheduler" -}}
- apiGroups: [operator.openshift.io]
  resources: [kubedeschedulers]
  resourceNames: [{{ base . | quote }}]
  verbs: [get, list, watch]
- apiGroups: [operator.openshift.io]
  resources: [kubedeschedulers/status]
  resourceNames: [{{ base . | quote }}]
  verbs: [patch]
{{- end }}

{{- define "evenkeel.rules.openshift" -}}
- apiGroups: [config.openshift.io]
  resources: [schedulers]
  resourceNames: [cluster]
  verbs: [get]
{{ include "evenkeel.rules.route" . }}
{{- end }}

{{- define "evenkeel.rules.route" -}}
- apiGroups: [route.openshift.io]
  resources: [routes]
  resourceNames: [prometheus-k8s]
  verbs: [get]
{{- end }}
