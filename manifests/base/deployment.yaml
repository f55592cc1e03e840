# Generated from manifests/chart/templates/deployment.yaml by `make manifests`. Do not edit.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: descheduler
  namespace: "evenkeel"
  labels:
    app.kubernetes.io/name: evenkeel
    app.kubernetes.io/instance: "evenkeel"
spec:
  replicas: 1
  # A rolling update would leave the old pod acting for as long as the new one
  # is not ready, even when the update is the one that turns dry run on.
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: evenkeel
      app.kubernetes.io/instance: "evenkeel"
      app.kubernetes.io/component: descheduler
  template:
    metadata:
      labels:
        app.kubernetes.io/name: evenkeel
        app.kubernetes.io/instance: "evenkeel"
        app.kubernetes.io/component: descheduler
    spec:
      serviceAccountName: descheduler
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
            - --descheduling-interval=1m
            - --leader-elect
            - --leader-elect-resource-namespace=evenkeel
            - --ui-address=127.0.0.1:8080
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
          volumeMounts:
            # The whole directory: the kubelet never updates a subPath.
            - name: policy
              mountPath: /policy
              readOnly: true
      volumes:
        - name: policy
          configMap:
            name: "descheduler-policy"
