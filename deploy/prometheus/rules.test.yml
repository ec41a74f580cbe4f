# promtool test rules deploy/prometheus/rules.test.yml
rule_files: [rules/alarms.yml, rules/service.yml]
evaluation_interval: 1m

tests:
  - name: a process alarm fires at its unit's priority, except while shelved, and resolves
    interval: 1m
    input_series:
      - {series: 'pcamon_unit_info{instance="a",unit="r",priority="high"}', values: 1x12}
      - {series: 'pcamon_alarm_active{instance="a",unit="r",alarm="process"}', values: 0 0 1x7 0 0 0}
      - {series: 'pcamon_alarm_state{instance="a",unit="r",alarm="process",state="shelved"}', values: _x5 1 1 stale}
    alert_rule_test:
      - {eval_time: 1m, alertname: PcamonProcessAlarm}
      - eval_time: 2m
        alertname: PcamonProcessAlarm
        exp_alerts: &process
          - exp_labels: {unit: r, alarm: process, priority: high}
            exp_annotations: {summary: r has left its normal operation}
      - {eval_time: 2m, alertname: PcamonMaintenance}
      - {eval_time: 6m, alertname: PcamonProcessAlarm}
      - {eval_time: 8m, alertname: PcamonProcessAlarm, exp_alerts: *process}
      - {eval_time: 11m, alertname: PcamonProcessAlarm}

  - name: a drift takes over from the process alarm at the unit's priority, until it is accepted
    interval: 1m
    input_series:
      - {series: 'pcamon_unit_info{unit="r",priority="high"}', values: 1x5}
      - {series: 'pcamon_alarm_active{unit="r",alarm="process"}', values: 1 1 0 0 0 0}
      - {series: 'pcamon_alarm_active{unit="r",alarm="drift"}', values: 0 0 1 1 0 0}
    alert_rule_test:
      - {eval_time: 1m, alertname: PcamonDrift}
      - eval_time: 2m
        alertname: PcamonDrift
        exp_alerts:
          - exp_labels: {unit: r, alarm: drift, priority: high}
            exp_annotations: {summary: r has tags that stand at a new level}
      - {eval_time: 2m, alertname: PcamonMaintenance}
      - {eval_time: 4m, alertname: PcamonDrift}

  - name: an alarm that came and went between two scrapes still fires
    interval: 15s
    input_series:
      - {series: 'pcamon_unit_info{unit="r",priority="high"}', values: 1x24}
      - {series: 'pcamon_alarm_active{unit="r",alarm="process"}', values: 0x24}
      - {series: 'pcamon_alarms_raised_total{unit="r",alarm="process"}', values: 0x6 1x17}
    alert_rule_test:
      - {eval_time: 2m, alertname: PcamonProcessAlarm, exp_alerts: *process}
      - {eval_time: 5m, alertname: PcamonProcessAlarm}

  - name: a unit that two workers report fires once
    interval: 1m
    input_series:
      - {series: 'pcamon_unit_info{instance="a",unit="r",priority="high"}', values: 1x2}
      - {series: 'pcamon_unit_info{instance="b",unit="r",priority="high"}', values: 1x2}
      - {series: 'pcamon_alarm_active{instance="a",unit="r",alarm="process"}', values: 1x2}
      - {series: 'pcamon_alarm_active{instance="b",unit="r",alarm="process"}', values: 1x2}
    alert_rule_test:
      - {eval_time: 1m, alertname: PcamonProcessAlarm, exp_alerts: *process}

  - name: a process alarm has its unit's area, to be grouped by
    interval: 1m
    input_series:
      - {series: 'pcamon_unit_info{unit="r",priority="high",area="north"}', values: 1x2}
      - {series: 'pcamon_alarm_active{unit="r",alarm="process"}', values: 1x2}
    alert_rule_test:
      - eval_time: 1m
        alertname: PcamonProcessAlarm
        exp_alerts:
          - exp_labels: {unit: r, alarm: process, priority: high, area: north}
            exp_annotations: {summary: r has left its normal operation}

  - name: each other alarm has its own alert
    interval: 1m
    input_series:
      - {series: 'pcamon_unit_info{unit="r",priority="medium"}', values: 1x2}
      - {series: 'pcamon_alarm_active{unit="r",alarm="no_data"}', values: 0 1 1}
      - {series: 'pcamon_alarm_active{unit="r",alarm="bad_data"}', values: 0 1 1}
      - {series: 'pcamon_alarm_active{unit="r",alarm="sensor"}', values: 0 1 1}
    alert_rule_test:
      - {eval_time: 0m, alertname: PcamonNoData}
      - eval_time: 1m
        alertname: PcamonNoData
        exp_alerts:
          - exp_labels: {unit: r, alarm: no_data, priority: medium}
            exp_annotations: {summary: "r sends no samples, so it is not watched"}
      - eval_time: 1m
        alertname: PcamonNotScored
        exp_alerts:
          - exp_labels: {unit: r, alarm: bad_data, priority: medium}
            exp_annotations: {summary: "r sends samples that cannot be scored, so it is not watched"}
      - eval_time: 1m
        alertname: PcamonMaintenance
        exp_alerts:
          - exp_labels: {unit: r, alarm: sensor, priority: low}
            exp_annotations: {summary: r has a sensor alarm}

  - name: a unit that loses most of its samples is not watched, which is more than upkeep
    interval: 1m
    input_series:
      - {series: 'pcamon_unit_info{unit="r",priority="high"}', values: 1x2}
      - {series: 'pcamon_alarm_active{unit="r",alarm="data_loss"}', values: 0 1 1}
    alert_rule_test:
      - {eval_time: 0m, alertname: PcamonNotScored}
      - {eval_time: 1m, alertname: PcamonMaintenance}
      - eval_time: 1m
        alertname: PcamonNotScored
        exp_alerts:
          - exp_labels: {unit: r, alarm: data_loss, priority: high}
            exp_annotations: {summary: "r sends samples that cannot be scored, so it is not watched"}

  - name: a restart is no outage, and a longer absence is
    interval: 1m
    input_series:
      - {series: 'up{job="pcamon",instance="a"}', values: 1 0 1 0 0 0}
    alert_rule_test:
      - {eval_time: 1m, alertname: PcamonDown}
      - eval_time: 4m
        alertname: PcamonDown
        exp_alerts:
          - exp_labels: {job: pcamon, instance: a, priority: urgent}
            exp_annotations: &down {summary: "pcamon does not answer, so its units are not watched"}

  - name: a daemon that is not even scraped is down
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: 1x3}
    alert_rule_test:
      - eval_time: 2m
        alertname: PcamonDown
        exp_alerts:
          - {exp_labels: {job: pcamon, priority: urgent}, exp_annotations: *down}

  - name: lasting losses fire; one gap, and duplicates, do not
    interval: 1m
    input_series:
      - {series: 'pcamon_samples_missed_total{unit="leaky"}', values: 0+3x20}
      - {series: 'pcamon_samples_skipped_total{unit="leaky",reason="late"}', values: 0x20}
      - {series: 'pcamon_samples_missed_total{unit="once"}', values: 0 0 50x18}
      - {series: 'pcamon_samples_skipped_total{unit="once",reason="late"}', values: 0x20}
      - {series: 'pcamon_samples_skipped_total{unit="once",reason="duplicate"}', values: 0+5x20}
      - {series: 'pcamon_messages_rejected_total{reason="malformed"}', values: 0+1x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: PcamonSamplesLost}
      - eval_time: 13m
        alertname: PcamonSamplesLost
        exp_alerts:
          - exp_labels: {unit: leaky, priority: medium}
            exp_annotations: {summary: leaky keeps losing samples}
      - eval_time: 13m
        alertname: PcamonMessagesRejected
        exp_alerts:
          - exp_labels: {reason: malformed, priority: low}
            exp_annotations: {summary: "pcamon keeps rejecting messages: malformed"}

  - name: the service's faults fire while they last
    interval: 1m
    input_series:
      - {series: pcamon_last_reload_successful, values: 1 0 0 0 1}
      - {series: pcamon_journal_healthy, values: 1 0 0 0 1}
      - {series: 'pcamon_output_healthy{output="webhook"}', values: 1 0 0 0 1}
      - {series: 'pcamon_input_healthy{input="mqtt://broker"}', values: 1 0 0 0 1}
      - {series: 'pcamon_input_slow_nodes{input="opc.tcp://plc"}', values: 0 2 2 2 0}
      - {series: pcamon_processing_lag_seconds, values: 0 5 65 125 0}
    alert_rule_test:
      - eval_time: 3m
        alertname: PcamonReloadFailed
        exp_alerts:
          - exp_labels: {priority: medium}
            exp_annotations: {summary: "a reload failed, and pcamon goes on with its old config and models"}
      - eval_time: 3m
        alertname: PcamonJournalFailing
        exp_alerts:
          - exp_labels: {priority: high}
            exp_annotations: {summary: "pcamon's journal is damaged or cannot be written, so a restart may lose events"}
      - eval_time: 3m
        alertname: PcamonOutputFailing
        exp_alerts:
          - exp_labels: {output: webhook, priority: high}
            exp_annotations: {summary: the output webhook cannot deliver alarms}
      - eval_time: 3m
        alertname: PcamonFallingBehind
        exp_alerts:
          - exp_labels: {priority: high}
            exp_annotations: {summary: "pcamon does not keep up with its input, so alarms come late"}
      - {eval_time: 2m, alertname: PcamonInputFailing}
      - eval_time: 3m
        alertname: PcamonInputFailing
        exp_alerts:
          - exp_labels: {input: "mqtt://broker", priority: high}
            exp_annotations: {summary: "the input mqtt://broker gets no samples from its server"}
      - eval_time: 3m
        alertname: PcamonInputSlow
        exp_alerts:
          - exp_labels: {input: "opc.tcp://plc", priority: low}
            exp_annotations: {summary: "the server of opc.tcp://plc samples some nodes more slowly than it was asked to"}
      - {eval_time: 4m, alertname: PcamonInputSlow}
      - {eval_time: 4m, alertname: PcamonInputFailing}
      - {eval_time: 4m, alertname: PcamonReloadFailed}
      - {eval_time: 4m, alertname: PcamonJournalFailing}
      - {eval_time: 4m, alertname: PcamonOutputFailing}
      - {eval_time: 4m, alertname: PcamonFallingBehind}

  - name: a loss fires for an hour, whether it is found at the start or later
    interval: 1m
    input_series:
      - {series: process_start_time_seconds, values: 0x140}
      - {series: pcamon_journal_events_lost_total, values: 17x140}
      - {series: 'pcamon_output_events_lost_total{output="pager",reason="refused"}', values: 0x69 1x70}
      - {series: 'pcamon_output_events_lost_total{output="pager",reason="expired"}', values: 0x140}
    alert_rule_test:
      - eval_time: 1m
        alertname: PcamonJournalLostEvents
        exp_alerts:
          - exp_labels: {priority: high}
            exp_annotations:
              summary: pcamon's journal has lost events, so alarms, acknowledgements or shelves may be missing
      - {eval_time: 61m, alertname: PcamonJournalLostEvents}
      - {eval_time: 1m, alertname: PcamonOutputLostEvents}
      - eval_time: 71m
        alertname: PcamonOutputLostEvents
        exp_alerts:
          - exp_labels: {output: pager, reason: refused, priority: high}
            exp_annotations: {summary: "the output pager has given up events: refused"}
      - {eval_time: 135m, alertname: PcamonOutputLostEvents}
