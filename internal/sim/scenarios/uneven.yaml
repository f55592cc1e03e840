apiVersion: evenkeel.io/v1alpha1
kind: Scenario
name: uneven
description: Nodes of three sizes, some short of CPU and others of memory.
duration: 1h
loadProfile: CPUMemoryCombined
history: 168h
nodes:
  - {name: small, count: 4, cores: 16, memory: 128Gi}
  - {name: medium, count: 4, cores: 64, memory: 256Gi}
  - {name: large, count: 2, cores: 128, memory: 1Ti}
vms:
  - name: vm
    nodes: [small]
    perNode: 5
    cores: {min: 2, max: 4}
    memoryPerCore: 2Gi
    busy: {min: 0.15, max: 0.35}
  - name: app
    nodes: [medium]
    perNode: 12
    cores: {min: 2, max: 6}
    memoryPerCore: 1536Mi
    busy: {min: 0.2, max: 0.4}
  - name: fleet
    nodes: [large]
    perNode: 30
    cores: {min: 2, max: 6}
    memoryPerCore: 2Gi
    busy: {min: 0.15, max: 0.3}
  - name: cruncher
    nodes: [small-1, small-2]
    perNode: 4
    cores: {min: 2}
    memoryPerCore: 4Gi
    busy: {min: 0.9, max: 1}
  - name: cache
    nodes: [medium-1, medium-2]
    perNode: 5
    cores: {min: 2}
    memoryPerCore: 12Gi
    busy: {min: 0.02, max: 0.05}
    dirtyRate: 20Mi
