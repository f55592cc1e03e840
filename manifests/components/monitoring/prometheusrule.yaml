# Generated from manifests/chart/templates/prometheusrule.yaml by `make manifests`. Do not edit.
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: "descheduler"
  namespace: "evenkeel"
  labels:
    app.kubernetes.io/instance: evenkeel
    app.kubernetes.io/name: evenkeel
spec:
  groups:
    - name: evenkeel
      rules:
        - alert: EvenkeelDown
          expr: absent(up{job="evenkeel"} == 1)
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: No descheduler answers Prometheus, so load may go unbalanced. Read the pod's events and log.
        - alert: EvenkeelNoLeader
          expr: max by (job) (descheduler_leader{job="evenkeel"}) == 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: No replica holds the lease, so nothing moves. Run descheduler doctor, or read /readyz.
        - alert: EvenkeelPolicyInvalid
          expr: max by (job) (descheduler_policy_invalid{job="evenkeel"}) == 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: The latest edit of the policy was refused. The log names each problem and its line.
        - alert: EvenkeelPSIDisabled
          expr: max by (node) (descheduler_node_psi_disabled{job="evenkeel"}) == 1
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: Node {{ $labels.node }} reports no pressure. Boot it with psi=1.
        - alert: EvenkeelLoadUnknown
          # One failed source is one alert, not one for each node.
          expr: |
            max by (node) (descheduler_node_load_unknown{job="evenkeel"}) == 1
            unless on () descheduler_load_source_failed{job="evenkeel"} == 1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: The load of node {{ $labels.node }} is unknown, so it is not balanced. Run descheduler doctor.
        - alert: EvenkeelLoadSourceFailing
          expr: max by (source) (descheduler_load_source_failed{job="evenkeel"}) == 1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.source }} gives no readings, so nothing moves for load. The log has its error."
        - alert: EvenkeelNodeHotWithoutMove
          # A saturated cluster is one alert, not one for each node.
          expr: |
            max by (node) (descheduler_node_hot_without_move{job="evenkeel"}
              unless on (profile) descheduler_cluster_saturated{job="evenkeel"} == 1) == 1
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: Node {{ $labels.node }} is hot, and no move can relieve it. Run descheduler explain on it.
        - alert: EvenkeelClusterSaturated
          expr: max by (profile) (descheduler_cluster_saturated{job="evenkeel"}) == 1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Every node of profile {{ $labels.profile }} is short of CPU or memory, which no move can fix. Add nodes, or stop workloads.
        - alert: EvenkeelCapacityShort
          # A node that is cordoned for a short while should raise nothing.
          expr: max by (lose) (descheduler_capacity_bearable{job="evenkeel"}) == 0
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: Some workloads would find no node after a failure. Run descheduler capacity --lose {{ $labels.lose }}.
        - alert: EvenkeelMigrationsFailing
          # Failures that are few, or fewer than the successes, are handled by back-off.
          expr: |
            sum by (job) (increase(descheduler_migrations_total{job="evenkeel", result!="succeeded"}[30m])) > 2.5
            and
            sum by (job) (increase(descheduler_migrations_total{job="evenkeel", result!="succeeded"}[30m]))
              >= sum by (job) (increase(descheduler_migrations_total{job="evenkeel", result="succeeded"}[30m]))
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: Half or more of the last 30 minutes' migrations failed or were refused. Read the VMs' events.
        - alert: EvenkeelPaused
          # A pause ends for one more try, so the gauge dips while the fault lasts.
          expr: >-
            max by (job) (max_over_time(descheduler_paused{job="evenkeel"}[10m])) == 1
            unless max by (job) (max_over_time(descheduler_pause_requested{job="evenkeel"}[10m])) == 1
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: Moves keep failing, so the descheduler has paused. The log says which.
        - alert: EvenkeelCyclesSkipped
          expr: sum by (job) (increase(descheduler_cycles_skipped_total{job="evenkeel"}[10m])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: The descheduler cannot see the cluster well enough to act. The log says why.
        - alert: EvenkeelPluginFailing
          expr: sum by (profile, plugin) (increase(descheduler_plugin_failures_total{job="evenkeel"}[10m])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Plugin {{ $labels.plugin }} keeps failing in profile {{ $labels.profile }}. The log has its error.
