apiVersion: evenkeel.io/v1alpha1
kind: Scenario
name: whale
description: One VM would make any node hot.
history: 168h
nodes:
  - {name: node, count: 6, cores: 32, memory: 256Gi}
vms:
  - name: vm
    perNode: 12
    cores: {min: 1, max: 2}
    memoryPerCore: 2Gi
    busy: {min: 0.25, max: 0.5}
  - name: whale
    nodes: [node-1]
    perNode: 1
    cores: {min: 20}
    memoryPerCore: 2Gi
    busy: {min: 0.8}
