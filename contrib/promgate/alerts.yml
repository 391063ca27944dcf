# Alerting rules for limiters that promgate or otelgate both observes and watches.
# The thresholds are a start: set them from your own objectives.
# A dry run harms nobody, so its refusals have a counter of their own, and raise no alert.
groups:
  - name: permitgate
    rules:
      # A key at its own limit is that key's trouble, so its calls count on neither side.
      - alert: PermitgateOverloaded
        expr: |
          sum without (permitgate_outcome, permitgate_priority, permitgate_key) (rate(permitgate_acquires_total{
            permitgate_outcome=~"unavailable|queue_full|wait_timeout|shed|limit_exceeded|too_many_keys"}[5m]))
          / sum without (permitgate_outcome, permitgate_priority, permitgate_key) (rate(permitgate_acquires_total{
            permitgate_outcome!="key_limit"}[5m]))
          > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Limiter {{ $labels.permitgate_name }} refuses {{ $value | humanizePercentage }} of its calls for load.

      # Only promgate has the priority.
      - alert: PermitgateRefusingUrgentWork
        expr: |
          sum without (permitgate_outcome, permitgate_priority, permitgate_key) (rate(permitgate_acquires_total{
            permitgate_priority=~"[1-9].*",
            permitgate_outcome=~"unavailable|queue_full|wait_timeout|shed|limit_exceeded|too_many_keys"}[5m]))
          / sum without (permitgate_outcome, permitgate_priority, permitgate_key) (rate(permitgate_acquires_total{
            permitgate_priority=~"[1-9].*", permitgate_outcome!="key_limit"}[5m]))
          > 0.01
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Limiter {{ $labels.permitgate_name }} refuses {{ $value | humanizePercentage }} of its calls above normal priority.

      # Widen the window for work that holds its permit longer than five minutes.
      - alert: PermitgateStuck
        expr: |
          (
            permitgate_pending > 0
            or (permitgate_active > 0) >= permitgate_capacity unless permitgate_active <= permitgate_withheld
          )
          unless sum without (permitgate_priority, permitgate_key) (rate(permitgate_hold_duration_seconds_count[5m])) > 0
          unless permitgate_dry_run
          unless sum without (permitgate_outcome) (rate(permitgate_dry_run_refusals_total[5m])) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Limiter {{ $labels.permitgate_name }} is full or has waiters, and nothing is released. Look for leaked permits.

      # The reasons are summed, so that it also fires for a member that swings between two of them.
      # A member also stalls while it waits for the long calls of others, so keep `for` above the longest hold.
      - alert: PermitgateNoShare
        expr: |
          sum without (permitgate_reason) (permitgate_capacity_reason{permitgate_reason=~"cut_off|stalled|unreadable"}) > 0
          unless permitgate_dry_run
          unless sum without (permitgate_outcome) (rate(permitgate_dry_run_refusals_total[5m])) > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: Limiter {{ $labels.permitgate_name }} cannot get its share of a shared limit. Look at etcd, and at the member's Snapshot().Err.
