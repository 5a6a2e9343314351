# These rules expect each target to have job="buffet" and a service label: ingest, infer or sink.
groups:
  - name: buffet-feeds
    rules:
      - alert: BuffetFeedInAlarm
        # The count catches an alarm that starts and ends between two scrapes.
        expr: max by (feed) (buffet_in_alarm) > 0 or sum by (feed) (increase(buffet_alarms_total[2m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Feed {{ $labels.feed }} is in alarm. The dashboard names the channels.

      - alert: BuffetFeedSilent
        expr: >
          sum by (feed) (increase(buffet_rows_total{stage="sink"}[6h])) > 100
          unless sum by (feed) (increase(buffet_rows_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Feed {{ $labels.feed }} has had no row for 15 minutes.

      - alert: BuffetRejects
        expr: sum by (feed, reason) (increase(buffet_rejects_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Input for feed {{ $labels.feed }} keeps being set aside ({{ $labels.reason }}).

  - name: buffet-pipeline
    rules:
      - alert: BuffetServiceDown
        # A container that has stopped leaves DNS, so its series ends rather than falling to 0.
        expr: >
          (
            label_replace(vector(1), "service", "ingest", "", "")
            or label_replace(vector(1), "service", "infer", "", "")
            or label_replace(vector(1), "service", "sink", "", "")
          ) unless on (service) up{job="buffet"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No {{ $labels.service }} process answers.

      - alert: BuffetFeedStalled
        expr: >
          sum by (feed) (increase(buffet_rows_total{stage=~"ingest|infer"}[5m])) > 0
          unless sum by (feed) (increase(buffet_rows_total{stage="sink"}[5m])) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Rows of feed {{ $labels.feed }} arrive, but none is stored. See buffet status.

      - alert: BuffetFeedLagging
        # The gauge keeps its last value while no rows come.
        expr: >
          max by (feed) (buffet_lag_seconds) > 60
          and sum by (feed) (increase(buffet_rows_total{stage="sink"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Rows of feed {{ $labels.feed }} wait over a minute to be stored. Add workers or sinks.

      - alert: BuffetFeedFailing
        expr: sum by (feed, role) (increase(buffet_failures_total[5m])) > 5
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.role }} of feed {{ $labels.feed }} keeps failing. Its log has the cause.

      - alert: BuffetStreamsFull
        expr: sum(increase(buffet_pushbacks_total[2m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Writes keep waiting for room in a stream or on the disk.

      - alert: BuffetAlarmsSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(buffet_event_latency_seconds_bucket[10m]))) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of events and alarms take more than a second to be stored.
