# The daemon's own health. docs/operations.md says what to do for each.
groups:
  - name: pcamon-service
    rules:
      - alert: PcamonDown
        expr: up{job="pcamon"} == 0 or absent(up{job="pcamon"})
        for: 1m
        labels:
          priority: urgent
        annotations:
          summary: pcamon does not answer, so its units are not watched

      - alert: PcamonSamplesLost
        expr: |
          sum by (unit) (increase(pcamon_samples_missed_total[10m]))
          + sum by (unit) (increase(pcamon_samples_skipped_total{reason=~"late|failed"}[10m])) > 0
        # Longer than the window, so that one gap alone pages nobody.
        for: 11m
        labels:
          priority: medium
        annotations:
          summary: "{{ $labels.unit }} keeps losing samples"

      - alert: PcamonMessagesRejected
        expr: increase(pcamon_messages_rejected_total[10m]) > 0
        for: 11m
        labels:
          priority: low
        annotations:
          summary: "pcamon keeps rejecting messages: {{ $labels.reason }}"

      - alert: PcamonFallingBehind
        expr: pcamon_processing_lag_seconds > 60
        labels:
          priority: high
        annotations:
          summary: pcamon does not keep up with its input, so alarms come late

      - alert: PcamonReloadFailed
        expr: pcamon_last_reload_successful == 0
        labels:
          priority: medium
        annotations:
          summary: a reload failed, and pcamon goes on with its old config and models

      - alert: PcamonJournalFailing
        expr: pcamon_journal_healthy == 0
        for: 1m
        labels:
          priority: high
        annotations:
          summary: pcamon's journal is damaged or cannot be written, so a restart may lose events

      - alert: PcamonInputFailing
        expr: pcamon_input_healthy == 0
        for: 2m
        labels:
          priority: high
        annotations:
          summary: "the input {{ $labels.input }} gets no samples from its server"

      - alert: PcamonInputSlow
        expr: pcamon_input_slow_nodes > 0
        for: 2m
        labels:
          priority: low
        annotations:
          summary: "the server of {{ $labels.input }} samples some nodes more slowly than it was asked to"

      - alert: PcamonOutputFailing
        expr: pcamon_output_healthy == 0
        for: 2m
        labels:
          priority: high
        annotations:
          summary: "the output {{ $labels.output }} cannot deliver alarms"

      # A loss that is found at the start is there at the first scrape, where `increase` may not see it.
      - alert: PcamonJournalLostEvents
        expr: |
          increase(pcamon_journal_events_lost_total[1h]) > 0
          or pcamon_journal_events_lost_total > 0 and on (job, instance) time() - process_start_time_seconds < 3600
        labels:
          priority: high
        annotations:
          summary: pcamon's journal has lost events, so alarms, acknowledgements or shelves may be missing

      - alert: PcamonOutputLostEvents
        expr: |
          increase(pcamon_output_events_lost_total[1h]) > 0
          or pcamon_output_events_lost_total > 0 and on (job, instance) time() - process_start_time_seconds < 3600
        labels:
          priority: high
        annotations:
          summary: "the output {{ $labels.output }} has given up events: {{ $labels.reason }}"
