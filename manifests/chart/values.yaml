# docs/install.md describes each value.

image:
  # No image is hosted. Build one with `make image`, push it, and name it here.
  repository: localhost/evenkeel/descheduler
  tag: ""  # the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

# Unset means true, except with kubeDescheduler, whose own `mode` then decides.
dryRun: null

# What to run. With none of the next four, the profile KubeVirtRelieveAndMigrate.
profiles: []
policy: null
policyConfigMap: ""
kubeDescheduler: ""  # NAMESPACE/NAME

vmOptIn: false
# Move only VMs, and leave all other pods alone.
vmsOnly: false

# How far back a reading of load averages, in place of the policy's window (1m). It is widened to suit slow scrapes.
loadWindow: ""
# How far back each workload's load is known, in place of the policy's history (168h in the default profile). 0 balances present load.
loadHistory: ""

prometheus:
  url: ""
  # The Secret that the policy's authToken.secretReference names.
  tokenSecret: {}

# Turns itself on where Helm sees OpenShift's API.
openshift: false

kind: Deployment
interval: 1m
replicas: 1
schedule: "*/5 * * * *"

ui:
  enabled: true
  port: 8080

admissionPolicy:
  enabled: true
  extraTaintKeys: []

cleanupOnUninstall: true

monitoring:
  serviceMonitor: false
  alerts: false
  dashboard: false
  labels: {}

# Creating or deleting one of these MachineConfigs reboots every node of its pool.
psiMachineConfigPools: []

# Enough for 30,000 pods, or 10,000 VMs with their history. docs/benchmarks.md has sizes for more.
resources:
  requests:
    cpu: 100m
    memory: 384Mi
  limits:
    memory: 768Mi

priorityClassName: system-cluster-critical
nodeSelector: {}
tolerations: []
affinity: {}
podAnnotations: {}
extraArgs: []
extraEnv: []
extraRules: []
extraVolumes: []
extraVolumeMounts: []
