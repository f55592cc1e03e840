# The descheduler fills this in. It is left empty here, so that an upgrade resets nothing.
apiVersion: v1
kind: ConfigMap
{{ include "evenkeel.metadata" (dict "root" . "name" "descheduler-state" "namespace" .Release.Namespace) }}
{{- include "evenkeel.grant" (dict "root" . "name" "descheduler-state" "namespace" .Release.Namespace "rules" (include "evenkeel.rules.state" .)) }}
