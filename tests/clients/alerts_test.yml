rule_files: [../../deploy/prometheus/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'allot_database_up{job="allot",instance="a"}', values: 1x10}
      - {series: 'allot_database_up{job="allot",instance="b"}', values: 1 0x9}
      - {series: 'allot_pool_version{job="allot",instance="a",pool="tsdb"}', values: 1+1x10}
      - {series: 'allot_pool_version{job="allot",instance="b",pool="tsdb"}', values: 1x10}
      - {series: 'allot_pool_version{job="allot",instance="scraped-late",pool="tsdb"}', values: 0+1x10}
    alert_rule_test:
      - eval_time: 8m
        alertname: AllotDatabaseAway
        exp_alerts:
          - exp_labels: {severity: critical, job: allot, instance: b}
            exp_annotations: {summary: b answers from memory; writes and new producers get 503.}
      - eval_time: 8m
        alertname: AllotReplicaBehind
        exp_alerts:
          - exp_labels: {severity: warning, job: allot, instance: b, pool: tsdb}
            exp_annotations: {summary: b lacks a version of tsdb that another replica has.}
