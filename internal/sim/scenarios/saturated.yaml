apiVersion: evenkeel.io/v1alpha1
kind: Scenario
name: saturated
description: Every node is above 80% CPU, so only pressure tells them apart.
duration: 1h
history: 168h
nodes:
  - {name: swamped, count: 2, cores: 32, memory: 256Gi}
  - {name: full, count: 6, cores: 32, memory: 256Gi}
vms:
  - name: vm
    perNode: 18
    cores: {min: 2}
    memoryPerCore: 2Gi
    busy: {min: 0.65, max: 0.85}
  - name: extra
    nodes: [swamped]
    perNode: 8
    cores: {min: 2}
    memoryPerCore: 2Gi
    busy: {min: 0.6, max: 0.9}
