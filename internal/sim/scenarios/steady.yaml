apiVersion: evenkeel.io/v1alpha1
kind: Scenario
name: steady
description: 300 VMs, already balanced, through a day of wandering load and short spikes.
duration: 24h
history: 168h
nodes:
  - {name: node, count: 12, cores: 32, memory: 256Gi}
vms:
  - name: small
    perNode: 15
    cores: {min: 2}
    memoryPerCore: 2Gi
    busy: {min: 0.12, max: 0.2}
  - name: large
    perNode: 10
    cores: {min: 4}
    memoryPerCore: 2Gi
    busy: {min: 0.2, max: 0.26}
spikes: {every: 1h, longest: 55s}
