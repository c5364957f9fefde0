# For `promtool test rules`. Each alert is silent at first, and then fires.
rule_files: [../alerts.yaml]
tests:
  - name: a partition stops
    interval: 1m
    input_series:
      - {series: 'edge_partition_state{pipeline="shop",partition="0",state="stopped"}', values: 0 0 1}
    alert_rule_test:
      - {alertname: EdgePartitionStopped, eval_time: 1m}
      - alertname: EdgePartitionStopped
        eval_time: 2m
        exp_alerts:
          - exp_labels: {pipeline: shop, partition: "0", state: stopped, severity: page}
            exp_annotations: {summary: "shop: partition 0 has stopped. `edge status` says why."}

  - name: every instance dies
    interval: 1m
    input_series:
      - {series: 'edge_partitions{pipeline="shop",instance="a"}', values: 2 stale}
      - {series: 'edge_partitions{pipeline="shop",instance="b"}', values: 2x5 stale}
    alert_rule_test:
      - {alertname: EdgePipelineGone, eval_time: 5m}
      - alertname: EdgePipelineGone
        eval_time: 9m
        exp_alerts:
          - exp_labels: {pipeline: shop, severity: page}
            exp_annotations: {summary: "shop: no instance can be scraped."}

  - name: one partition has no owner
    interval: 1m
    input_series:
      - {series: 'edge_partitions{pipeline="shop"}', values: 2x10}
      - {series: 'edge_partition_state{pipeline="shop",partition="0",state="running"}', values: 1x10}
      - {series: 'edge_partition_state{pipeline="shop",partition="1",state="running"}', values: 1x4 0x5}
    alert_rule_test:
      - {alertname: EdgePartitionsNotRunning, eval_time: 6m}
      - alertname: EdgePartitionsNotRunning
        eval_time: 8m
        exp_alerts:
          - exp_labels: {pipeline: shop, severity: page}
            exp_annotations: {summary: "shop: only 1 partitions are running."}

  - name: no instance holds a partition
    interval: 1m
    input_series:
      - {series: 'edge_partitions{pipeline="shop"}', values: 1x10}
      - {series: 'edge_partition_state{pipeline="shop",partition="0",state="running"}', values: 1x4 stale}
    alert_rule_test:
      - {alertname: EdgePartitionsNotRunning, eval_time: 6m}
      - alertname: EdgePartitionsNotRunning
        eval_time: 8m
        exp_alerts:
          - exp_labels: {pipeline: shop, severity: page}
            exp_annotations: {summary: "shop: only 0 partitions are running."}

  - name: a large lag shrinks, and then grows
    interval: 1m
    input_series:
      - {series: 'edge_partition_lag_records{pipeline="shop",partition="0"}', values: 300000-5000x20 200000+10000x30}
    alert_rule_test:
      - {alertname: EdgeFallingBehind, eval_time: 20m}
      - alertname: EdgeFallingBehind
        eval_time: 51m
        exp_alerts:
          - exp_labels: {pipeline: shop, severity: page}
            exp_annotations: {summary: "shop is 500000 records behind, and the lag is growing."}

  - name: a watermark stands still
    interval: 1m
    input_series:
      - {series: 'edge_watermark_delay_seconds{pipeline="shop",partition="0",node="n"}', values: 0+60x80}
    alert_rule_test:
      - {alertname: EdgeWatermarkHeldBack, eval_time: 60m}
      - alertname: EdgeWatermarkHeldBack
        eval_time: 75m
        exp_alerts:
          - exp_labels: {pipeline: shop, node: "n", severity: ticket}
            exp_annotations: {summary: "shop: windows of n aren't closing. `edge status` names the partition that holds them."}

  - name: a record is rejected
    interval: 1m
    input_series:
      - {series: 'edge_records_rejected_total{pipeline="shop",partition="0",node="n",reason="late"}', values: 7x5 8}
    alert_rule_test:
      - {alertname: EdgeRejectingRecords, eval_time: 5m}
      - alertname: EdgeRejectingRecords
        eval_time: 6m
        exp_alerts:
          - exp_labels: {pipeline: shop, node: "n", reason: late, severity: ticket}
            exp_annotations: {summary: "shop: n rejects records as late. See /rejected."}

  - name: a limit is reached
    interval: 1m
    input_series:
      - {series: 'edge_over_limit_total{pipeline="shop",partition="0",node="n"}', values: 7x5 8}
    alert_rule_test:
      - {alertname: EdgeOverLimit, eval_time: 5m}
      - alertname: EdgeOverLimit
        eval_time: 6m
        exp_alerts:
          - exp_labels: {pipeline: shop, node: "n", severity: ticket}
            exp_annotations: {summary: "shop: n has reached a limit on rows or attempts."}

  - name: some snapshots fail, and then all
    interval: 1m
    input_series:
      - {series: 'edge_snapshot_failures_total{pipeline="shop",partition="0"}', values: 0+1x70}
      - {series: 'edge_snapshots_total{pipeline="shop",partition="0"}', values: 0+1x30 30x40}
    alert_rule_test:
      - {alertname: EdgeSnapshotsFailing, eval_time: 30m}
      - alertname: EdgeSnapshotsFailing
        eval_time: 65m
        exp_alerts:
          - exp_labels: {pipeline: shop, partition: "0", severity: ticket}
            exp_annotations: {summary: "shop: partition 0 can't save snapshots, so a restore would be slow."}

  - name: a partition keeps reopening
    interval: 1m
    input_series:
      - {series: 'edge_partition_reopens_total{pipeline="shop",partition="0"}', values: 0 1x10 2+1x10}
    alert_rule_test:
      - {alertname: EdgePartitionFlapping, eval_time: 10m}
      - alertname: EdgePartitionFlapping
        eval_time: 20m
        exp_alerts:
          - exp_labels: {pipeline: shop, partition: "0", severity: ticket}
            exp_annotations: {summary: "shop: partition 0 keeps reopening. The log has the error."}
