groups:
  - name: allot
    rules:
      - alert: AllotDown
        expr: absent(allot_database_up)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica answers; producers keep their last lists, and new ones get none.

      - alert: AllotWritesFail
        # Writes are few beside reads, so their failures would vanish in the rate of all requests.
        expr: |
          sum by (job) (increase(allot_writes_total{outcome="failed"}[10m]))
            > sum by (job) (increase(allot_writes_total{outcome="stored"}[10m]))
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Most writes fail; the log has the cause.

      - alert: AllotDatabaseAway
        expr: allot_database_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} answers from memory; writes and new producers get 503."

      - alert: AllotPoolUnreadable
        expr: allot_pool_unreadable == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read {{ $labels.pool }}; upgrade it, or run allot verify."

      - alert: AllotPoolStale
        expr: allot_pool_stale == 1 and on (job, instance) allot_database_up == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot load the newest version of {{ $labels.pool }}."

      - alert: AllotReplicaBehind
        expr: allot_pool_version < on (job, pool) group_left max by (job, pool) (allot_pool_version offset 2m)
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} lacks a version of {{ $labels.pool }} that another replica has."

      - alert: AllotServerErrors
        expr: |
          sum by (job) (rate(allot_http_requests_total{status=~"5.."}[5m]))
            / sum by (job) (rate(allot_http_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: More than 5% of requests fail.

      - alert: AllotPoolUneven
        expr: max by (job, pool) (allot_pool_problem{code=~"uneven_load|uneven_primaries"}) == 1
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.pool }} is unevenly loaded; allot status has the cure."

      - alert: AllotConsumersDown
        expr: max by (job, pool) (allot_pool_problem{code="consumers_down"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Consumers of {{ $labels.pool }} are down; allot status names them."

      - alert: AllotTooManyDown
        expr: max by (job, pool) (allot_pool_problem{code="too_many_down"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "More consumers of {{ $labels.pool }} are down than may be taken out, so dead ones stay in lists."

      - alert: AllotProbesSilent
        expr: max by (job, pool) (allot_pool_problem{code="probes_silent"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Too few reporters of {{ $labels.pool }} count; they are stopped or cut off, or most consumers are dead."

      - alert: AllotRolloutHalted
        expr: max by (job, pool) (allot_pool_rollout_state{state="halted"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The rollout of {{ $labels.pool }} is halted; mend the producers that failed or are late, resume it or roll back."

      - alert: AllotProducersFailed
        expr: max by (job, pool) (allot_pool_producer_states{state="failed"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} producers of {{ $labels.pool }} cannot apply their lists."

      - alert: AllotNameClash
        expr: max by (job, pool) (allot_pool_problem{code="name_clash"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Two machines run under one id in {{ $labels.pool }}; allot status names them."

      - alert: AllotProducersOverdue
        # A few are overdue for a moment before each sweep. Those that stay so are held back by the guard.
        expr: max by (job, pool) (allot_pool_overdue) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} producers of {{ $labels.pool }} are silent; if they are gone for good, POST to its /expire."
