apiVersion: evenkeel.io/v1alpha1
kind: Scenario
name: nightly
description: The batch VMs of two nodes all run from 02:00 to 04:00. By day the cluster looks even.
duration: 120h
interval: 1m
loadProfile: CPUUsage
nodes:
  - {name: node, count: 6, cores: 32, memory: 256Gi}
vms:
  - name: web
    perNode: 10
    cores: {min: 2, max: 4}
    memoryPerCore: 2Gi
    busy: {min: 0.1, max: 0.3}
    daily:
      - {from: 9h, for: 9h, busy: {min: 0.3, max: 0.5}}
  - name: batch
    nodes: [node-1, node-2]
    perNode: 5
    cores: {min: 6}
    memoryPerCore: 1Gi
    busy: {min: 0.02}
    daily:
      - {from: 2h, for: 2h, busy: {min: 0.9, max: 1}}
