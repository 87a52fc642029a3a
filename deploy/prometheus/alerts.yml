groups:
  - name: allot
    rules:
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
        expr: max by (job, pool) (allot_pool_worst_load_ratio) > 1.25
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "A consumer of {{ $labels.pool }} is over its share by a quarter; consider a rebalance."
