# promtool test rules alerts_test.yml
rule_files: [alerts.yml]

tests:
  - name: a healthy pipeline raises nothing, even after a backlog or a single failure
    interval: 1m
    input_series:
      - {series: 'up{job="buffet", service="ingest"}', values: 1x60}
      - {series: 'up{job="buffet", service="infer", instance="a"}', values: 1x60}
      - {series: 'up{job="buffet", service="infer", instance="b"}', values: 0+0x60}
      - {series: 'up{job="buffet", service="sink"}', values: 1x60}
      - {series: 'buffet_rows_total{stage="ingest", feed="pumps"}', values: 0+60x60}
      - {series: 'buffet_rows_total{stage="sink", feed="pumps"}', values: 0+60x60}
      - {series: 'buffet_lag_seconds{feed="pumps"}', values: 0.01x60}
      - {series: 'buffet_in_alarm{feed="pumps"}', values: 0+0x60}
      - {series: 'buffet_alarms_total{feed="pumps"}', values: 3x60}
      - {series: 'buffet_failures_total{role="infer", feed="pumps"}', values: 0+0x20 1x40}
      - {series: 'buffet_rows_total{stage="sink", feed="history"}', values: 5000x60}
      - {series: 'buffet_lag_seconds{feed="history"}', values: 300x60}
      - {series: buffet_pushbacks_total, values: 0+0x25 9x35}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 30m, exp_samples: []}

  - name: each trouble raises its own alert
    interval: 1m
    input_series:
      - {series: 'up{job="buffet", service="ingest"}', values: 1x60}
      - {series: 'up{job="buffet", service="infer"}', values: 1x5 stale}
      - {series: 'up{job="buffet", service="sink"}', values: 1x60}
      - {series: 'buffet_in_alarm{feed="odd"}', values: 0+0x28 1x30}
      - {series: 'buffet_alarms_total{feed="brief"}', values: 0+0x29 1x30}
      - {series: 'buffet_rows_total{stage="sink", feed="silent"}', values: 0+60x10 600x50}
      - {series: 'buffet_rejects_total{feed="garbled", reason="label"}', values: 0+1x60}
      - {series: 'buffet_rows_total{stage="ingest", feed="stuck"}', values: 0+60x60}
      - {series: 'buffet_rows_total{stage="sink", feed="late"}', values: 0+60x60}
      - {series: 'buffet_lag_seconds{feed="late"}', values: 0+10x60}
      - {series: 'buffet_failures_total{role="sink", feed="broken"}', values: 0+4x60}
      - {series: buffet_pushbacks_total, values: 0+5x60}
      - {series: 'buffet_event_latency_seconds_bucket{le="1"}', values: 0+5x60}
      - {series: 'buffet_event_latency_seconds_bucket{le="2.5"}', values: 0+10x60}
      - {series: 'buffet_event_latency_seconds_bucket{le="+Inf"}', values: 0+10x60}
    promql_expr_test:
      - expr: count by (alertname, feed, service) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="BuffetFeedInAlarm", feed="odd"}', value: 1}
          - {labels: '{alertname="BuffetFeedInAlarm", feed="brief"}', value: 1}
          - {labels: '{alertname="BuffetFeedSilent", feed="silent"}', value: 1}
          - {labels: '{alertname="BuffetRejects", feed="garbled"}', value: 1}
          - {labels: '{alertname="BuffetServiceDown", service="infer"}', value: 1}
          - {labels: '{alertname="BuffetFeedStalled", feed="stuck"}', value: 1}
          - {labels: '{alertname="BuffetFeedLagging", feed="late"}', value: 1}
          - {labels: '{alertname="BuffetFeedFailing", feed="broken"}', value: 1}
          - {labels: '{alertname="BuffetStreamsFull"}', value: 1}
          - {labels: '{alertname="BuffetAlarmsSlow"}', value: 1}
