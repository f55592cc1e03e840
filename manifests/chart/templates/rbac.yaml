apiVersion: v1
kind: ServiceAccount
{{ include "evenkeel.metadata" (dict "root" . "name" "descheduler" "namespace" .Release.Namespace) }}
{{- include "evenkeel.grant" (dict "root" . "name" .Release.Name "rules" (include "evenkeel.rules.run" .)) }}
{{- if include "evenkeel.serves" . }}
{{- include "evenkeel.grant" (dict "root" . "name" "descheduler-lease" "namespace" .Release.Namespace "rules" (include "evenkeel.rules.lease" .)) }}
{{- end }}
{{- with .Values.prometheus.tokenSecret }}
{{- include "evenkeel.grant" (dict "root" $ "name" (print $.Release.Name "-token") "namespace" (.namespace | default $.Release.Namespace) "rules" (include "evenkeel.rules.token" .)) }}
{{- end }}
---
# For people who run `descheduler plan`, `explain` and `history`. It is bound to nobody.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "evenkeel.metadata" (dict "root" . "name" (print .Release.Name "-view")) }}
rules:
  {{- include "evenkeel.rules.read" . | nindent 2 }}
  {{- include "evenkeel.rules.route" . | nindent 2 }}
  - apiGroups: [operator.openshift.io]
    resources: [kubedeschedulers]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [descheduler-state]
    verbs: [get]
