# The plant's alarms. Leave this file out if the daemon has an `alertmanager` output, or each pages twice.
groups:
  - name: pcamon-alarms
    rules:
      # Active, or raised and over between two scrapes; and not shelved.
      - record: unit_alarm:pcamon_alarm_due:count
        expr: |
          count by (unit, alarm) (
            pcamon_alarm_active == 1
            or (pcamon_alarm_active and increase(pcamon_alarms_raised_total[2m]) > 0)
          )
          unless on (unit, alarm) pcamon_alarm_state{state="shelved"}

      - record: unit_priority:pcamon_unit_info:max
        expr: max by (unit, priority, area) (topk by (unit) (1, pcamon_unit_info))

      - alert: PcamonProcessAlarm
        expr: |
          unit_alarm:pcamon_alarm_due:count{alarm="process"}
          * on (unit) group_left (priority, area) unit_priority:pcamon_unit_info:max
        annotations:
          summary: "{{ $labels.unit }} has left its normal operation"

      - alert: PcamonDrift
        expr: |
          unit_alarm:pcamon_alarm_due:count{alarm="drift"}
          * on (unit) group_left (priority) unit_priority:pcamon_unit_info:max
        annotations:
          summary: "{{ $labels.unit }} has tags that stand at a new level"

      - alert: PcamonNoData
        expr: |
          unit_alarm:pcamon_alarm_due:count{alarm="no_data"}
          * on (unit) group_left (priority) unit_priority:pcamon_unit_info:max
        annotations:
          summary: "{{ $labels.unit }} sends no samples, so it is not watched"

      - alert: PcamonNotScored
        expr: |
          unit_alarm:pcamon_alarm_due:count{alarm=~"bad_data|data_loss|scoring"}
          * on (unit) group_left (priority) unit_priority:pcamon_unit_info:max
        annotations:
          summary: "{{ $labels.unit }} sends samples that cannot be scored, so it is not watched"

      - alert: PcamonMaintenance
        expr: unit_alarm:pcamon_alarm_due:count{alarm!~"process|drift|no_data|bad_data|data_loss|scoring"}
        labels:
          priority: low
        annotations:
          summary: "{{ $labels.unit }} has a {{ $labels.alarm }} alarm"
