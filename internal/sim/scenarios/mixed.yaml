apiVersion: evenkeel.io/v1alpha1
kind: Scenario
name: mixed
description: As noisy, but some VMs cannot migrate, have no eviction strategy, or are pinned.
history: 168h
nodes:
  - {name: node, count: 12, cores: 32, memory: 384Gi}
vms:
  - name: vm
    perNode: 20
    cores: {min: 1, max: 8}
    memoryPerCore: 2Gi
    busy: {min: 0.01, max: 0.06}
    unmigratable: 0.1
    noEvictionStrategy: 0.1
    pinned: 0.05
hotSpots: {nodes: 3, vms: 4, burn: {min: 3, max: 4}}
