apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
maxNoOfPodsToEvictTotal: 5
profiles:
- name: upkeep
  pluginConfig:
  - name: OldNodes
    args:
      maxAge: 720h
  - name: BannedImages
    args:
      images: ["registry.example.com/db:1.0"]
  plugins:
    deschedule:
      enabled: [OldNodes, BannedImages]
    filter:
      enabled: [KeepLeaders]
    destinationscore:
      enabled: [SameRack]
    evict:
      enabled: [Rollout]
