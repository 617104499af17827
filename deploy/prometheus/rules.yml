groups:
  - name: quidpro
    rules:
      - record: sender_kind:quidpro_peer_messages:rate1m
        expr: rate(quidpro_messages_total{kind!~"action|observation", sender!="broker"}[1m])
      - record: sender_kind:quidpro_peer_bytes:rate1m
        expr: rate(quidpro_frame_bytes_total{kind!~"action|observation", sender!="broker"}[1m])
      - record: sender_kind:quidpro_peer_payload_bytes:rate1m
        expr: rate(quidpro_payload_bytes_total{kind!~"action|observation", sender!="broker"}[1m])
      # Sockets are read at checkpoints, of which a minute holds too few.
      - record: sender_link:quidpro_socket_bytes:rate5m
        expr: rate(quidpro_socket_bytes_total[5m])
      # An agent sends one action for each step of each episode.
      - record: instance:quidpro_steps:rate1m
        expr: max without (sender, kind) (rate(quidpro_messages_total{kind="action"}[1m]))
      - record: kind:quidpro_peer_bytes_per_step:ratio_rate1m
        expr: >-
          sum without (sender) (sender_kind:quidpro_peer_bytes:rate1m)
          / ignoring (kind) group_left () (instance:quidpro_steps:rate1m > 0)
      - record: kind:quidpro_peer_payload_bytes_per_step:ratio_rate1m
        expr: >-
          sum without (sender) (sender_kind:quidpro_peer_payload_bytes:rate1m)
          / ignoring (kind) group_left () (instance:quidpro_steps:rate1m > 0)
      - record: kind:quidpro_dropped_per_message:ratio_rate1m
        expr: >-
          sum without (sender) (rate(quidpro_dropped_messages_total[1m]))
          / (sum without (sender) (sender_kind:quidpro_peer_messages:rate1m) > 0)
      - record: kind:quidpro_round_seconds:p50_1m
        expr: histogram_quantile(0.5, rate(quidpro_round_seconds_bucket[1m]))
      - record: kind:quidpro_round_seconds:p99_1m
        expr: histogram_quantile(0.99, rate(quidpro_round_seconds_bucket[1m]))

      - alert: QuidproRunStalled
        expr: quidpro_epoch < quidpro_planned_epochs and changes(quidpro_epoch[2m]) == 0
        for: 3m
        labels:
          severity: warning
        annotations:
          summary: The run at {{ $labels.instance }} has stood at epoch {{ $value }} for minutes.
