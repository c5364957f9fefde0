# Prometheus alert rules for edge. Fit the thresholds to your traffic.
groups:
  - name: edge
    rules:
      - alert: EdgePartitionStopped
        expr: edge_partition_state{state="stopped"} == 1
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.pipeline }}: partition {{ $labels.partition }} has stopped. `edge status` says why."

      - alert: EdgePipelineGone
        expr: max by (pipeline) (max_over_time(edge_partitions[1d])) unless max by (pipeline) (edge_partitions)
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.pipeline }}: no instance can be scraped."

      - alert: EdgePartitionsNotRunning
        # An instance that holds no partition has no series of their states.
        expr: |
          (sum by (pipeline) (edge_partition_state{state="running"}) or 0 * max by (pipeline) (edge_partitions))
          < max by (pipeline) (edge_partitions)
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.pipeline }}: only {{ $value }} partitions are running."

      - alert: EdgeFallingBehind
        expr: |
          sum by (pipeline) (edge_partition_lag_records) > 100000
          and sum by (pipeline) (deriv(edge_partition_lag_records[10m])) > 0
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.pipeline }} is {{ $value }} records behind, and the lag is growing."

      - alert: EdgeWatermarkHeldBack
        expr: max by (pipeline, node) (edge_watermark_delay_seconds) > 3600
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.pipeline }}: windows of {{ $labels.node }} aren't closing. `edge status` names the partition that holds them."

      - alert: EdgeRejectingRecords
        expr: sum by (pipeline, node, reason) (increase(edge_records_rejected_total[10m])) > 0
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.pipeline }}: {{ $labels.node }} rejects records as {{ $labels.reason }}. See /rejected."

      - alert: EdgeOverLimit
        expr: sum by (pipeline, node) (increase(edge_over_limit_total[10m])) > 0
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.pipeline }}: {{ $labels.node }} has reached a limit on rows or attempts."

      - alert: EdgeSnapshotsFailing
        expr: |
          increase(edge_snapshot_failures_total[15m]) > 0
          and increase(edge_snapshots_total[15m]) == 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.pipeline }}: partition {{ $labels.partition }} can't save snapshots, so a restore would be slow."

      - alert: EdgePartitionFlapping
        expr: increase(edge_partition_reopens_total[10m]) > 5
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.pipeline }}: partition {{ $labels.partition }} keeps reopening. The log has the error."
