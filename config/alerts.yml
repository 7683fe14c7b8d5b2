# streamd's alerts. A page needs a person now, and a ticket can wait. docs/how-to/troubleshoot.md says what to do about each.
groups:
  - name: streamd
    rules:
      # The daemon decides the first three. For its own routes it also applies the others, but for StreamdAbsent.
      - alert: StreamdUnderrunExpected
        expr: streamd_underrun_warning == 1
        labels: {severity: ticket}
        annotations:
          summary: "The buffer is forecast to run dry soon, or a hang is draining the reserve."
          runbook: docs/how-to/troubleshoot.md#streamdunderrunexpected

      # last_over_time carries an open incident over a restart, which would otherwise page again.
      - alert: StreamdUnderrun
        expr: last_over_time(streamd_incident{trouble="underrun"}[1m]) == 1
        labels: {severity: page}
        annotations:
          summary: "Fresh footage or its reserve ran out, beyond what the declared share explains."
          runbook: docs/how-to/troubleshoot.md#streamdunderrun

      - alert: StreamdNoFreshClip
        expr: last_over_time(streamd_incident{trouble="no_first_clip"}[1m]) == 1
        labels: {severity: page}
        annotations:
          summary: "No fresh clip has aired since streamd started."
          runbook: docs/how-to/troubleshoot.md#streamdnofreshclip

      # The slate is normal while the first clip is made, while a new channel waits to open, and while it is idle.
      - alert: StreamdSlateOnAir
        expr: |
          streamd_on_air{kind="slate"} == 1
          and ignoring (kind) (streamd_aired_seconds_total{kind="fresh"} > 0 or streamd_slate_held == 1)
          unless ignoring (kind) (streamd_opening == 1 or streamd_idle == 1)
        for: 1m
        labels: {severity: ticket}
        annotations:
          summary: "Viewers see the slate."
          runbook: docs/how-to/troubleshoot.md#streamdslateonair

      # The share is over an hour, so it stays low for that long after the channel was idle.
      - alert: StreamdFreshShareLow
        expr: streamd_fresh_share < streamd_least_fresh_share unless max_over_time(streamd_idle[1h]) == 1
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: "Less airtime is fresh than was declared."
          runbook: docs/how-to/troubleshoot.md#streamdfreshsharelow

      - alert: StreamdGeneratorDown
        expr: streamd_generator_up == 0 unless ignoring (state) streamd_generator_state{state="drained"} == 1
        for: 2m
        labels: {severity: ticket}
        annotations:
          summary: "Generator {{ $labels.generator }} is down."
          runbook: docs/how-to/troubleshoot.md#streamdgeneratordown

      # At least ten retries in ten minutes, unless there were four clips or more for each.
      - alert: StreamdRetryStorm
        expr: |
          sum without (reason) (increase(streamd_generation_retries_total[10m])) >= 10
          unless increase(streamd_generation_seconds_count[10m])
            >= 4 * sum without (reason) (increase(streamd_generation_retries_total[10m]))
        for: 2m
        labels: {severity: ticket}
        annotations:
          summary: "Many jobs on {{ $labels.generator }} fail and are retried."
          runbook: docs/how-to/troubleshoot.md#streamdretrystorm

      # Judged against the generators' own speed: a minute and three jobs' time.
      - alert: StreamdLatencyHigh
        expr: |
          rate(streamd_input_to_air_seconds_sum[30m]) / rate(streamd_input_to_air_seconds_count[30m])
          > 60 + 3 * sum without (generator) (rate(streamd_generation_seconds_sum[30m]))
            / sum without (generator) (rate(streamd_generation_seconds_count[30m]))
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "Prompts wait unusually long to air."
          runbook: docs/how-to/troubleshoot.md#streamdlatencyhigh

      - alert: StreamdPlayoutStalled
        expr: sum without (kind) (increase(streamd_aired_seconds_total[1m])) < 20 and up == 1
        for: 30s
        labels: {severity: page}
        annotations:
          summary: "The timeline has stopped, or runs far slower than the clock."
          runbook: docs/how-to/troubleshoot.md#streamdplayoutstalled

      - alert: StreamdPushDown
        expr: streamd_push_up == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "The push to {{ $labels.target }} is down."
          runbook: docs/how-to/troubleshoot.md#streamdpushdown

      - alert: StreamdDiskLow
        expr: streamd_disk_free_bytes < 1e9 or streamd_store_writable == 0
        for: 1m
        labels: {severity: ticket}
        annotations:
          summary: "The state directory's disk is nearly full, or takes no writes."
          runbook: docs/how-to/troubleshoot.md#streamddisklow

      # Any other lasting problem of the status, such as a moderation endpoint that is down.
      - alert: StreamdProblem
        expr: last_over_time(streamd_alert_open{kind="other"}[1m]) == 1
        labels: {severity: ticket}
        annotations:
          summary: "There is a problem: {{ $labels.subject }}."
          runbook: docs/how-to/troubleshoot.md#streamdproblem

      # Restarts of a generator that do not help, a crash loop, or a push with no broadcast.
      - alert: StreamdNeedsAPerson
        expr: last_over_time(streamd_alert_open{kind="needs_a_person"}[1m]) == 1
        labels: {severity: page}
        annotations:
          summary: "streamd cannot mend this by itself: {{ $labels.subject }}."
          runbook: docs/how-to/troubleshoot.md#streamdneedsaperson

      - alert: StreamdAbsent
        expr: up{job="streamd"} == 0 or absent(up{job="streamd"})
        for: 30s
        labels: {severity: page}
        annotations:
          summary: "streamd does not answer."
          runbook: docs/how-to/troubleshoot.md#streamdabsent
