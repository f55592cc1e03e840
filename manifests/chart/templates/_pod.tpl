{{/* No user is named: the image has its own, and OpenShift assigns one. */}}
{{- define "evenkeel.placement" -}}
securityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
{{- range $key, $value := pick .Values "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- if $value }}
{{ dict $key $value | toYaml }}
{{- end }}
{{- end }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "evenkeel.container" -}}
name: descheduler
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
resources:
  {{- toYaml .Values.resources | nindent 2 }}
{{- with .Values.extraEnv }}
env:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "evenkeel.args" -}}
{{- $args := list }}
{{- if include "evenkeel.dryRun" . }}{{ $args = append $args "--dry-run" }}{{ end }}
{{- $file := include "evenkeel.policyConfigMap" . }}
{{- if .Values.kubeDescheduler }}
  {{- $args = append $args (print "--kubedescheduler=" .Values.kubeDescheduler) }}
{{- else }}
  {{- if $file }}{{ $args = append $args "--policy-config-file=/policy/policy.yaml" }}{{ end }}
  {{- if or .Values.profiles (not $file) }}
    {{- $args = append $args (print "--profiles=" (join "," .Values.profiles | default "KubeVirtRelieveAndMigrate")) }}
  {{- end }}
{{- end }}
{{- with .Values.prometheus.url }}{{ $args = append $args (print "--prometheus-url=" .) }}{{ end }}
{{- with .Values.loadWindow }}{{ $args = append $args (print "--load-window=" .) }}{{ end }}
{{- if not (kindIs "invalid" .Values.loadHistory) }}
  {{- with toString .Values.loadHistory }}{{ $args = append $args (print "--load-history=" .) }}{{ end }}
{{- end }}
{{- if .Values.vmOptIn }}{{ $args = append $args "--vm-opt-in" }}{{ end }}
{{- if .Values.vmsOnly }}{{ $args = append $args "--vms-only" }}{{ end }}
{{- if include "evenkeel.serves" . }}
  {{- if not .Values.kubeDescheduler }}{{ $args = append $args (print "--descheduling-interval=" .Values.interval) }}{{ end }}
  {{- $args = concat $args (list "--leader-elect" (print "--leader-elect-resource-namespace=" .Release.Namespace)) }}
  {{- if .Values.ui.enabled }}{{ $args = append $args (printf "--ui-address=127.0.0.1:%d" (int .Values.ui.port)) }}{{ end }}
{{- else }}
  {{- $args = append $args "--secure-port=0" }}
{{- end }}
{{- concat $args .Values.extraArgs | toYaml }}
{{- end }}

{{- define "evenkeel.pod" -}}
{{- $configMap := include "evenkeel.policyConfigMap" . -}}
metadata:
  labels:
    {{- include "evenkeel.selector" . | nindent 4 }}
  {{- with .Values.podAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  serviceAccountName: descheduler
  {{- if not (include "evenkeel.serves" .) }}
  restartPolicy: Never
  {{- end }}
  {{- include "evenkeel.placement" . | nindent 2 }}
  containers:
    - {{ include "evenkeel.container" . | indent 6 | trim }}
      args:
        {{- include "evenkeel.args" . | nindent 8 }}
      {{- if include "evenkeel.serves" . }}
      ports:
        - name: https
          containerPort: 10258
      livenessProbe:
        httpGet: {path: /healthz, port: https, scheme: HTTPS}
        periodSeconds: 20
        timeoutSeconds: 10
      readinessProbe:
        httpGet: {path: /readyz, port: https, scheme: HTTPS}
        periodSeconds: 10
        timeoutSeconds: 5
      {{- end }}
      {{- if or $configMap .Values.extraVolumeMounts }}
      volumeMounts:
        {{- if $configMap }}
        # The whole directory: the kubelet never updates a subPath.
        - name: policy
          mountPath: /policy
          readOnly: true
        {{- end }}
        {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- end }}
  {{- if or $configMap .Values.extraVolumes }}
  volumes:
    {{- with $configMap }}
    - name: policy
      configMap:
        name: {{ . | quote }}
    {{- end }}
    {{- with .Values.extraVolumes }}{{ toYaml . | nindent 4 }}{{ end }}
  {{- end }}
{{- end }}
