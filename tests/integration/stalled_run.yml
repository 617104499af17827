rule_files: [../../deploy/prometheus/rules.yml]
evaluation_interval: 30s
tests:
  - interval: 30s
    input_series:
      - {series: 'quidpro_epoch{instance="moving"}', values: 0+1x20}
      - {series: 'quidpro_epoch{instance="stuck"}', values: 7+0x20}
      - {series: 'quidpro_epoch{instance="finished"}', values: 100+0x20}
      - {series: 'quidpro_planned_epochs{instance="moving"}', values: 100+0x20}
      - {series: 'quidpro_planned_epochs{instance="stuck"}', values: 100+0x20}
      - {series: 'quidpro_planned_epochs{instance="finished"}', values: 100+0x20}
    alert_rule_test:
      - {eval_time: 1m, alertname: QuidproRunStalled, exp_alerts: []}
      - eval_time: 8m
        alertname: QuidproRunStalled
        exp_alerts:
          - exp_labels: {instance: stuck, severity: warning}
            exp_annotations: {summary: The run at stuck has stood at epoch 7 for minutes.}
