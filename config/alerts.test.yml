# For each alert, a case in which it fires and one in which it does not: promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 15s

tests:
  - name: StreamdUnderrunExpected fires
    interval: 15s
    input_series:
      - {series: 'streamd_underrun_warning{job="streamd", instance="tv"}', values: 0 0 1x4}
    alert_rule_test:
      - alertname: StreamdUnderrunExpected
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: ticket, job: streamd, instance: tv}
            exp_annotations:
              summary: "The buffer is forecast to run dry soon, or a hang is draining the reserve."
              runbook: docs/how-to/troubleshoot.md#streamdunderrunexpected
  - name: StreamdUnderrunExpected is silent when the buffer holds
    interval: 15s
    input_series:
      - {series: 'streamd_underrun_warning{job="streamd", instance="tv"}', values: 0x6}
    alert_rule_test:
      - {alertname: StreamdUnderrunExpected, eval_time: 1m, exp_alerts: []}

  - name: StreamdUnderrun fires
    interval: 15s
    input_series:
      - {series: 'streamd_incident{job="streamd", instance="tv", trouble="underrun"}', values: 0 1 1 1 stale}
    alert_rule_test:
      - alertname: StreamdUnderrun
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: page, job: streamd, instance: tv, trouble: underrun}
            exp_annotations:
              summary: "Fresh footage or its reserve ran out, beyond what the declared share explains."
              runbook: docs/how-to/troubleshoot.md#streamdunderrun
  - name: StreamdUnderrun is silent when the incident has ended
    interval: 15s
    input_series:
      - {series: 'streamd_incident{job="streamd", instance="tv", trouble="underrun"}', values: 1 1 1 0x3}
    alert_rule_test:
      - {alertname: StreamdUnderrun, eval_time: 1m, exp_alerts: []}

  - name: StreamdNoFreshClip fires
    interval: 15s
    input_series:
      - {series: 'streamd_incident{job="streamd", instance="tv", trouble="no_first_clip"}', values: 0 1x5}
    alert_rule_test:
      - alertname: StreamdNoFreshClip
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: page, job: streamd, instance: tv, trouble: no_first_clip}
            exp_annotations:
              summary: "No fresh clip has aired since streamd started."
              runbook: docs/how-to/troubleshoot.md#streamdnofreshclip
  - name: StreamdNoFreshClip is silent when the incident is of another kind
    interval: 15s
    input_series:
      - {series: 'streamd_incident{job="streamd", instance="tv", trouble="no_first_clip"}', values: 0x6}
      - {series: 'streamd_incident{job="streamd", instance="tv", trouble="underrun"}', values: 1x6}
    alert_rule_test:
      - {alertname: StreamdNoFreshClip, eval_time: 1m, exp_alerts: []}

  - name: StreamdSlateOnAir fires
    interval: 15s
    input_series:
      - {series: 'streamd_on_air{job="streamd", instance="tv", kind="slate"}', values: 1x8}
      - {series: 'streamd_aired_seconds_total{job="streamd", instance="tv", kind="fresh"}', values: 60x8}
      - {series: 'streamd_slate_held{job="streamd", instance="tv"}', values: 0x8}
    alert_rule_test:
      - alertname: StreamdSlateOnAir
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: ticket, job: streamd, instance: tv, kind: slate}
            exp_annotations:
              summary: "Viewers see the slate."
              runbook: docs/how-to/troubleshoot.md#streamdslateonair
  - name: StreamdSlateOnAir is silent when the first clip is still being made
    interval: 15s
    input_series:
      - {series: 'streamd_on_air{job="streamd", instance="tv", kind="slate"}', values: 1x8}
      - {series: 'streamd_aired_seconds_total{job="streamd", instance="tv", kind="fresh"}', values: 0x8}
      - {series: 'streamd_slate_held{job="streamd", instance="tv"}', values: 0x8}
    alert_rule_test:
      - {alertname: StreamdSlateOnAir, eval_time: 2m, exp_alerts: []}
  - name: StreamdSlateOnAir is silent when a requested clip has aired before the opening
    interval: 15s
    input_series:
      - {series: 'streamd_on_air{job="streamd", instance="tv", kind="slate"}', values: 1x8}
      - {series: 'streamd_aired_seconds_total{job="streamd", instance="tv", kind="fresh"}', values: 5x8}
      - {series: 'streamd_opening{job="streamd", instance="tv"}', values: 1x8}
    alert_rule_test:
      - {alertname: StreamdSlateOnAir, eval_time: 2m, exp_alerts: []}

  - name: StreamdFreshShareLow fires
    interval: 15s
    input_series:
      - {series: 'streamd_fresh_share{job="streamd", instance="tv"}', values: 0.3x130}
      - {series: 'streamd_least_fresh_share{job="streamd", instance="tv"}', values: 0.45x130}
    alert_rule_test:
      - alertname: StreamdFreshShareLow
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: ticket, job: streamd, instance: tv}
            exp_annotations:
              summary: "Less airtime is fresh than was declared."
              runbook: docs/how-to/troubleshoot.md#streamdfreshsharelow
  - name: StreamdFreshShareLow is silent when a low share was declared
    interval: 15s
    input_series:
      - {series: 'streamd_fresh_share{job="streamd", instance="tv"}', values: 0.0099x130}
      - {series: 'streamd_least_fresh_share{job="streamd", instance="tv"}', values: 0.009x130}
    alert_rule_test:
      - {alertname: StreamdFreshShareLow, eval_time: 31m, exp_alerts: []}
  - name: StreamdFreshShareLow is silent when the channel was idle in the last hour
    interval: 15s
    input_series:
      - {series: 'streamd_fresh_share{job="streamd", instance="tv"}', values: 0.3x130}
      - {series: 'streamd_least_fresh_share{job="streamd", instance="tv"}', values: 0.45x130}
      - {series: 'streamd_idle{job="streamd", instance="tv"}', values: 1 0x129}
    alert_rule_test:
      - {alertname: StreamdFreshShareLow, eval_time: 31m, exp_alerts: []}

  - name: StreamdGeneratorDown fires
    interval: 15s
    input_series:
      - {series: 'streamd_generator_up{job="streamd", instance="tv", generator="gpu-1"}', values: 0x12}
    alert_rule_test:
      - alertname: StreamdGeneratorDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: ticket, job: streamd, instance: tv, generator: gpu-1}
            exp_annotations:
              summary: "Generator gpu-1 is down."
              runbook: docs/how-to/troubleshoot.md#streamdgeneratordown
  - name: StreamdGeneratorDown is silent when it is drained
    interval: 15s
    input_series:
      - {series: 'streamd_generator_up{job="streamd", instance="tv", generator="gpu-1"}', values: 0x12}
      - {series: 'streamd_generator_state{job="streamd", instance="tv", generator="gpu-1", state="drained"}', values: 1x12}
    alert_rule_test:
      - {alertname: StreamdGeneratorDown, eval_time: 3m, exp_alerts: []}

  - name: StreamdRetryStorm fires
    interval: 15s
    input_series:
      - {series: 'streamd_generation_retries_total{job="streamd", instance="tv", generator="gpu-1", reason="server_error"}', values: 0+1x40}
      - {series: 'streamd_generation_seconds_count{job="streamd", instance="tv", generator="gpu-1"}', values: 0+1x40}
    alert_rule_test:
      - alertname: StreamdRetryStorm
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: ticket, job: streamd, instance: tv, generator: gpu-1}
            exp_annotations:
              summary: "Many jobs on gpu-1 fail and are retried."
              runbook: docs/how-to/troubleshoot.md#streamdretrystorm
  - name: StreamdRetryStorm is silent when few of many jobs fail
    interval: 15s
    input_series:
      - {series: 'streamd_generation_retries_total{job="streamd", instance="tv", generator="gpu-1", reason="server_error"}', values: 0+1x40}
      - {series: 'streamd_generation_seconds_count{job="streamd", instance="tv", generator="gpu-1"}', values: 0+20x40}
    alert_rule_test:
      - {alertname: StreamdRetryStorm, eval_time: 10m, exp_alerts: []}

  - name: StreamdLatencyHigh fires
    interval: 15s
    input_series:
      - {series: 'streamd_input_to_air_seconds_sum{job="streamd", instance="tv"}', values: 0+200x60}
      - {series: 'streamd_input_to_air_seconds_count{job="streamd", instance="tv"}', values: 0+1x60}
      - {series: 'streamd_generation_seconds_sum{job="streamd", instance="tv", generator="gpu-1"}', values: 0+5x60}
      - {series: 'streamd_generation_seconds_count{job="streamd", instance="tv", generator="gpu-1"}', values: 0+1x60}
    alert_rule_test:
      - alertname: StreamdLatencyHigh
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: ticket, job: streamd, instance: tv}
            exp_annotations:
              summary: "Prompts wait unusually long to air."
              runbook: docs/how-to/troubleshoot.md#streamdlatencyhigh
  - name: StreamdLatencyHigh is silent when the generator is slow by nature
    interval: 15s
    input_series:
      - {series: 'streamd_input_to_air_seconds_sum{job="streamd", instance="tv"}', values: 0+200x60}
      - {series: 'streamd_input_to_air_seconds_count{job="streamd", instance="tv"}', values: 0+1x60}
      - {series: 'streamd_generation_seconds_sum{job="streamd", instance="tv", generator="gpu-1"}', values: 0+90x60}
      - {series: 'streamd_generation_seconds_count{job="streamd", instance="tv", generator="gpu-1"}', values: 0+1x60}
    alert_rule_test:
      - {alertname: StreamdLatencyHigh, eval_time: 15m, exp_alerts: []}

  - name: StreamdPlayoutStalled fires
    interval: 15s
    input_series:
      - {series: 'streamd_aired_seconds_total{job="streamd", instance="tv", kind="fresh"}', values: 0+15x4 60x12}
      - {series: 'up{job="streamd", instance="tv"}', values: 1x17}
    alert_rule_test:
      - alertname: StreamdPlayoutStalled
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: page, job: streamd, instance: tv}
            exp_annotations:
              summary: "The timeline has stopped, or runs far slower than the clock."
              runbook: docs/how-to/troubleshoot.md#streamdplayoutstalled
  - name: StreamdPlayoutStalled is silent when it has only restarted
    interval: 15s
    input_series:
      - {series: 'streamd_aired_seconds_total{job="streamd", instance="tv", kind="fresh"}', values: 0+15x10 0+15x6}
      - {series: 'up{job="streamd", instance="tv"}', values: 1x17}
    alert_rule_test:
      - {alertname: StreamdPlayoutStalled, eval_time: 4m, exp_alerts: []}

  - name: StreamdPushDown fires
    interval: 15s
    input_series:
      - {series: 'streamd_push_up{job="streamd", instance="tv", target="youtube"}', values: 1 0x8}
    alert_rule_test:
      - alertname: StreamdPushDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: page, job: streamd, instance: tv, target: youtube}
            exp_annotations:
              summary: "The push to youtube is down."
              runbook: docs/how-to/troubleshoot.md#streamdpushdown
  - name: StreamdPushDown is silent when it reconnects
    interval: 15s
    input_series:
      - {series: 'streamd_push_up{job="streamd", instance="tv", target="youtube"}', values: 1x5 0 0 0 1}
    alert_rule_test:
      - {alertname: StreamdPushDown, eval_time: 2m, exp_alerts: []}

  - name: StreamdDiskLow fires
    interval: 15s
    input_series:
      - {series: 'streamd_disk_free_bytes{job="streamd", instance="tv"}', values: 500000000x8}
      - {series: 'streamd_store_writable{job="streamd", instance="tv"}', values: 1x8}
    alert_rule_test:
      - alertname: StreamdDiskLow
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: ticket, job: streamd, instance: tv}
            exp_annotations:
              summary: "The state directory's disk is nearly full, or takes no writes."
              runbook: docs/how-to/troubleshoot.md#streamddisklow
  - name: StreamdDiskLow is silent when there is room
    interval: 15s
    input_series:
      - {series: 'streamd_disk_free_bytes{job="streamd", instance="tv"}', values: 5000000000x8}
      - {series: 'streamd_store_writable{job="streamd", instance="tv"}', values: 1x8}
    alert_rule_test:
      - {alertname: StreamdDiskLow, eval_time: 2m, exp_alerts: []}

  - name: StreamdProblem fires
    interval: 15s
    input_series:
      - {series: 'streamd_alert_open{job="streamd", instance="tv", kind="other", subject="moderation"}', values: 1x4}
    alert_rule_test:
      - alertname: StreamdProblem
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: ticket, job: streamd, instance: tv, kind: other, subject: moderation}
            exp_annotations:
              summary: "There is a problem: moderation."
              runbook: docs/how-to/troubleshoot.md#streamdproblem
  - name: StreamdProblem is silent when the problem has a rule of its own
    interval: 15s
    input_series:
      - {series: 'streamd_alert_open{job="streamd", instance="tv", kind="disk_low", subject="disk"}', values: 1x4}
    alert_rule_test:
      - {alertname: StreamdProblem, eval_time: 1m, exp_alerts: []}

  - name: StreamdNeedsAPerson fires
    interval: 15s
    input_series:
      - {series: 'streamd_alert_open{job="streamd", instance="tv", kind="needs_a_person", subject="crash loop"}', values: 1x4}
    alert_rule_test:
      - alertname: StreamdNeedsAPerson
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: page, job: streamd, instance: tv, kind: needs_a_person, subject: crash loop}
            exp_annotations:
              summary: "streamd cannot mend this by itself: crash loop."
              runbook: docs/how-to/troubleshoot.md#streamdneedsaperson
  - name: StreamdNeedsAPerson is silent for a problem that can wait
    interval: 15s
    input_series:
      - {series: 'streamd_alert_open{job="streamd", instance="tv", kind="other", subject="moderation"}', values: 1x4}
    alert_rule_test:
      - {alertname: StreamdNeedsAPerson, eval_time: 1m, exp_alerts: []}

  - name: StreamdAbsent fires
    interval: 15s
    input_series:
      - {series: 'up{job="streamd", instance="tv"}', values: 1 1 0x6}
    alert_rule_test:
      - alertname: StreamdAbsent
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: page, job: streamd, instance: tv}
            exp_annotations:
              summary: "streamd does not answer."
              runbook: docs/how-to/troubleshoot.md#streamdabsent
  - name: StreamdAbsent is silent when it is back after a restart
    interval: 15s
    input_series:
      - {series: 'up{job="streamd", instance="tv"}', values: 1x5 0 1 1}
    alert_rule_test:
      - {alertname: StreamdAbsent, eval_time: 2m, exp_alerts: []}
