# For `promtool test rules`. Each test lists every alert that fires, so none fires by accident.
rule_files: [../../manifests/chart/monitoring/alerts.yaml]
tests:
  - name: a healthy descheduler raises nothing, whatever another descheduler reports
    interval: 1m
    input_series:
      - &up {series: 'up{job="evenkeel", pod="a"}', values: 1x120}
      - {series: 'up{job="evenkeel", pod="b"}', values: 0x120}
      - {series: 'descheduler_policy_invalid{job="evenkeel"}', values: 0x120}
      - {series: 'descheduler_policy_invalid{job="other"}', values: 1x120}
      - {series: 'descheduler_paused{job="evenkeel"}', values: 0x120}
      - {series: 'descheduler_node_psi_disabled{job="evenkeel", node="n1"}', values: 0x120}
      - {series: 'descheduler_node_load_unknown{job="evenkeel", node="n1"}', values: 0x120}
      - {series: 'descheduler_node_hot_without_move{job="evenkeel", node="n1"}', values: 0x120}
      - {series: 'descheduler_load_source_failed{job="evenkeel", source="Prometheus"}', values: 0x120}
      - {series: 'descheduler_cycles_skipped_total{job="evenkeel"}', values: 4x120}
      - {series: 'descheduler_plugin_failures_total{job="evenkeel", plugin="P"}', values: 4x120}
      - {series: 'descheduler_migrations_total{job="evenkeel", result="failed"}', values: 9x120}
      - {series: 'descheduler_migrations_total{job="evenkeel", result="succeeded"}', values: 0x120}
    promql_expr_test:
      - {eval_time: 2h, expr: &firing 'sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})', exp_samples: []}

  - name: a descheduler that stays away is down
    interval: 1m
    input_series:
      - {series: 'up{job="evenkeel"}', values: 1x10 0x10 stale}
    promql_expr_test:
      - {eval_time: 20m, expr: *firing, exp_samples: []}
      - {eval_time: 30m, expr: *firing, exp_samples: [{labels: '{alertname="EvenkeelDown"}', value: 1}]}

  - name: replicas that all stand by fire until one leads
    interval: 1m
    input_series:
      - *up
      - {series: 'descheduler_leader{job="evenkeel", pod="a"}', values: 0x20 1x20}
      - {series: 'descheduler_leader{job="evenkeel", pod="b"}', values: 0x40}
    promql_expr_test:
      - {eval_time: 10m, expr: *firing, exp_samples: []}
      - {eval_time: 16m, expr: *firing, exp_samples: [{labels: '{alertname="EvenkeelNoLeader"}', value: 1}]}
      - {eval_time: 40m, expr: *firing, exp_samples: []}

  - name: a refused policy fires once for all replicas, until it is fixed
    interval: 1m
    input_series:
      - *up
      - {series: 'descheduler_policy_invalid{job="evenkeel", pod="a"}', values: 1x10 0x10}
      - {series: 'descheduler_policy_invalid{job="evenkeel", pod="b"}', values: 1x10 0x10}
    promql_expr_test:
      - {eval_time: 3m, expr: *firing, exp_samples: []}
      - {eval_time: 6m, expr: *firing, exp_samples: [{labels: '{alertname="EvenkeelPolicyInvalid"}', value: 1}]}
      - {eval_time: 12m, expr: *firing, exp_samples: []}

  - name: a node without PSI is named, with the fix
    interval: 1m
    input_series:
      - *up
      - {series: 'descheduler_node_psi_disabled{job="evenkeel", node="n1"}', values: 1x60}
      - {series: 'descheduler_node_psi_disabled{job="evenkeel", node="n2"}', values: 0x60}
    alert_rule_test:
      - {eval_time: 20m, alertname: EvenkeelPSIDisabled, exp_alerts: []}
      - eval_time: 31m
        alertname: EvenkeelPSIDisabled
        exp_alerts:
          - exp_labels: {severity: warning, node: n1}
            exp_annotations: {summary: Node n1 reports no pressure. Boot it with psi=1.}

  - name: unknown load names the node, unless the whole source has failed
    interval: 1m
    input_series:
      - *up
      - {series: 'descheduler_node_load_unknown{job="evenkeel", node="n1", profile="p"}', values: 1x60}
      - {series: 'descheduler_node_load_unknown{job="evenkeel", node="n1", profile="q"}', values: 1x60}
      - {series: 'descheduler_node_load_unknown{job="evenkeel", node="n2", profile="p"}', values: 0x20 1x40}
      - {series: 'descheduler_load_source_failed{job="evenkeel", source="Prometheus"}', values: 0x20 1x40}
    promql_expr_test:
      - {eval_time: 10m, expr: *firing, exp_samples: []}
      - {eval_time: 16m, expr: *firing, exp_samples: [{labels: '{alertname="EvenkeelLoadUnknown", node="n1"}', value: 1}]}
      - {eval_time: 40m, expr: *firing, exp_samples: [{labels: '{alertname="EvenkeelLoadSourceFailing", source="Prometheus"}', value: 1}]}

  - name: a hot node fires only when it is stuck for longer than a cooldown
    interval: 1m
    input_series:
      - *up
      - {series: 'descheduler_node_hot_without_move{job="evenkeel", node="stuck"}', values: 1x90}
      - {series: 'descheduler_node_hot_without_move{job="evenkeel", node="cooling"}', values: 1x30 0 1x58}
    promql_expr_test:
      - {eval_time: 70m, expr: *firing, exp_samples: [{labels: '{alertname="EvenkeelNodeHotWithoutMove", node="stuck"}', value: 1}]}

  - name: a saturated cluster fires once, in place of its hot nodes
    interval: 1m
    input_series:
      - *up
      - {series: 'descheduler_cluster_saturated{job="evenkeel", profile="p"}', values: 1x90}
      - {series: 'descheduler_node_hot_without_move{job="evenkeel", profile="p", node="n1"}', values: 1x90}
    promql_expr_test:
      - {eval_time: 10m, expr: *firing, exp_samples: []}
      - {eval_time: 70m, expr: *firing, exp_samples: [{labels: '{alertname="EvenkeelClusterSaturated", profile="p"}', value: 1}]}

  - name: failures and refusals count together, from the third
    interval: 1m
    input_series:
      - *up
      - {series: 'descheduler_migrations_total{job="evenkeel", result="succeeded"}', values: 0x120}
      - {series: 'descheduler_migrations_total{job="evenkeel", result="failed"}', values: 0x40 2x80}
      - {series: 'descheduler_migrations_total{job="evenkeel", result="refused"}', values: 0x50 1x70}
    promql_expr_test:
      - {eval_time: 50m, expr: *firing, exp_samples: []}
      - {eval_time: 60m, expr: *firing, exp_samples: [{labels: '{alertname="EvenkeelMigrationsFailing"}', value: 1}]}
      - {eval_time: 90m, expr: *firing, exp_samples: []}

  - name: failures among many successes raise nothing
    interval: 1m
    input_series:
      - *up
      - {series: 'descheduler_migrations_total{job="evenkeel", result="succeeded"}', values: 0+4x60}
      - {series: 'descheduler_migrations_total{job="evenkeel", result="failed"}', values: 0+1x60}
    promql_expr_test:
      - {eval_time: 60m, expr: *firing, exp_samples: []}

  - name: pauses fire across the tries between them
    interval: 1m
    input_series:
      - *up
      - {series: 'descheduler_paused{job="evenkeel"}', values: 1x10 0x3 1x10 0x3 1x10 0x30}
    promql_expr_test:
      - {eval_time: 20m, expr: *firing, exp_samples: []}
      - {eval_time: 35m, expr: *firing, exp_samples: [{labels: '{alertname="EvenkeelPaused"}', value: 1}]}
      - {eval_time: 60m, expr: *firing, exp_samples: []}

  - name: a lack of capacity fires once it outlasts a short maintenance
    interval: 1m
    input_series:
      - {series: 'up{job="evenkeel"}', values: 1x130}
      - {series: 'descheduler_capacity_bearable{job="evenkeel", lose="1"}', values: 0x40 1x10 0x70 1x8}
    promql_expr_test:
      - {eval_time: 40m, expr: *firing, exp_samples: []}
      - {eval_time: 100m, expr: *firing, exp_samples: []}
      - {eval_time: 115m, expr: *firing, exp_samples: [{labels: '{alertname="EvenkeelCapacityShort", lose="1"}', value: 1}]}
      - {eval_time: 128m, expr: *firing, exp_samples: []}

  - name: a pause that somebody asked for raises nothing
    interval: 1m
    input_series:
      - *up
      - {series: 'descheduler_paused{job="evenkeel"}', values: 1x40 0x20}
      - {series: 'descheduler_pause_requested{job="evenkeel"}', values: 1x40 0x20}
    promql_expr_test:
      - {eval_time: 35m, expr: *firing, exp_samples: []}
      - {eval_time: 45m, expr: *firing, exp_samples: []}

  - name: skipped cycles and failing plugins fire when they go on, not when they happen once
    interval: 1m
    input_series:
      - *up
      - {series: 'descheduler_cycles_skipped_total{job="evenkeel"}', values: 0x5 1x24 1+1x30}
      - {series: 'descheduler_plugin_failures_total{job="evenkeel", profile="p", plugin="P"}', values: 0x5 1x24 1+1x30}
    promql_expr_test:
      - {eval_time: 22m, expr: *firing, exp_samples: []}
      - eval_time: 55m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="EvenkeelCyclesSkipped"}', value: 1}
          - {labels: '{alertname="EvenkeelPluginFailing", profile="p", plugin="P"}', value: 1}
