rule_files: [../../../deploy/prometheus/alerts.yml]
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
      - {eval_time: 8m, alertname: AllotDown, exp_alerts: []}

  - interval: 1m
    input_series:
      - {series: 'allot_database_up{job="allot",instance="a"}', values: 1x30 stale}
      - {series: 'allot_pool_stale{job="allot",instance="a",pool="tsdb"}', values: 0 1x29}
      - {series: 'allot_writes_total{job="allot",instance="a",outcome="failed"}', values: 0+1x30}
      - {series: 'allot_writes_total{job="allot",instance="a",outcome="stored"}', values: 0+9x5 45x25}
    alert_rule_test:
      - {eval_time: 12m, alertname: AllotWritesFail, exp_alerts: []}
      - eval_time: 28m
        alertname: AllotWritesFail
        exp_alerts:
          - exp_labels: {severity: critical, job: allot}
            exp_annotations: {summary: Most writes fail; the log has the cause.}
      - eval_time: 28m
        alertname: AllotPoolStale
        exp_alerts:
          - exp_labels: {severity: warning, job: allot, instance: a, pool: tsdb}
            exp_annotations: {summary: a cannot load the newest version of tsdb.}
      - eval_time: 35m
        alertname: AllotDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica answers; producers keep their last lists, and new ones get none.

  - interval: 1m
    input_series:
      - {series: 'allot_pool_rollout_state{job="allot",instance="a",pool="tsdb",state="halted"}', values: 1x40}
      - {series: 'allot_pool_producer_states{job="allot",instance="a",pool="tsdb",state="failed"}', values: 2x40}
      - {series: 'allot_pool_producer_states{job="allot",instance="a",pool="tsdb",state="current"}', values: 9x40}
      - {series: 'allot_pool_overdue{job="allot",instance="a",pool="tsdb"}', values: 5x40}
    alert_rule_test:
      - eval_time: 35m
        alertname: AllotRolloutHalted
        exp_alerts:
          - exp_labels: {severity: warning, job: allot, pool: tsdb}
            exp_annotations:
              summary: The rollout of tsdb is halted; mend the producers that failed or are late, resume it or roll back.
      - eval_time: 35m
        alertname: AllotProducersFailed
        exp_alerts:
          - exp_labels: {severity: warning, job: allot, pool: tsdb}
            exp_annotations: {summary: 2 producers of tsdb cannot apply their lists.}
      - eval_time: 35m
        alertname: AllotProducersOverdue
        exp_alerts:
          - exp_labels: {severity: warning, job: allot, pool: tsdb}
            exp_annotations:
              summary: 5 producers of tsdb are silent; if they are gone for good, POST to its /expire.

  - interval: 1m
    input_series:
      - {series: 'allot_pool_problem{job="allot",instance="a",pool="tsdb",code="uneven_primaries"}', values: 1x70}
      - {series: 'allot_pool_problem{job="allot",instance="a",pool="other",code="name_clash"}', values: 1x70}
    alert_rule_test:
      - eval_time: 65m
        alertname: AllotNameClash
        exp_alerts:
          - exp_labels: {severity: warning, job: allot, pool: other}
            exp_annotations: {summary: Two machines run under one id in other; allot status names them.}
      - eval_time: 65m
        alertname: AllotPoolUneven
        exp_alerts:
          - exp_labels: {severity: info, job: allot, pool: tsdb}
            exp_annotations: {summary: tsdb is unevenly loaded; allot status has the cure.}

  - interval: 1m
    input_series:
      - {series: 'allot_pool_problem{job="allot",instance="a",pool="tsdb",code="consumers_down"}', values: 1x15}
      - {series: 'allot_pool_problem{job="allot",instance="a",pool="tsdb",code="too_many_down"}', values: 1x15}
      - {series: 'allot_pool_problem{job="allot",instance="a",pool="other",code="probes_silent"}', values: 1x15}
    alert_rule_test:
      - {eval_time: 5m, alertname: AllotConsumersDown, exp_alerts: []}
      - eval_time: 12m
        alertname: AllotConsumersDown
        exp_alerts:
          - exp_labels: {severity: warning, job: allot, pool: tsdb}
            exp_annotations: {summary: Consumers of tsdb are down; allot status names them.}
      - eval_time: 5m
        alertname: AllotTooManyDown
        exp_alerts:
          - exp_labels: {severity: critical, job: allot, pool: tsdb}
            exp_annotations:
              summary: More consumers of tsdb are down than may be taken out, so dead ones stay in lists.
      - eval_time: 5m
        alertname: AllotProbesSilent
        exp_alerts:
          - exp_labels: {severity: critical, job: allot, pool: other}
            exp_annotations:
              summary: Too few reporters of other count; they are stopped or cut off, or most consumers are dead.
