# Generated from manifests/chart/templates/cronjob.yaml by `make manifests`. Do not edit.
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: descheduler
  namespace: "evenkeel"
  labels:
    app.kubernetes.io/name: evenkeel
    app.kubernetes.io/instance: "evenkeel"
spec:
  schedule: "*/5 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # A retry would spend the cycle's limits twice; the next run is soon enough.
      backoffLimit: 0
      # Under Forbid, a run that never ends would block all later ones.
      activeDeadlineSeconds: 1800
      template:
        metadata:
          labels:
            app.kubernetes.io/name: evenkeel
            app.kubernetes.io/instance: "evenkeel"
            app.kubernetes.io/component: descheduler
        spec:
          serviceAccountName: descheduler
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            seccompProfile:
              type: RuntimeDefault
          priorityClassName: system-cluster-critical
          containers:
            - name: descheduler
              image: "localhost/evenkeel/descheduler:0.1.0"
              imagePullPolicy: IfNotPresent
              terminationMessagePolicy: FallbackToLogsOnError
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: [ALL]
              resources:
                limits:
                  memory: 768Mi
                requests:
                  cpu: 100m
                  memory: 384Mi
              args:
                - --dry-run
                - --policy-config-file=/policy/policy.yaml
                - --secure-port=0
              volumeMounts:
                # The whole directory: the kubelet never updates a subPath.
                - name: policy
                  mountPath: /policy
                  readOnly: true
          volumes:
            - name: policy
              configMap:
                name: "descheduler-policy"
