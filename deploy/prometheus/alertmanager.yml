route:
  receiver: operators
  # By alarm too, since the daemon's own output gives them all one alertname.
  group_by: [alertname, unit, alarm]
  # An alarm that has ended goes on firing for the longer of these two, so that it is notified. With
  # rules/alarms.yml in place of the daemon's own output, keep both under 90s.
  group_wait: 10s
  group_interval: 1m
  repeat_interval: 4h
  routes:
    - receiver: maintenance
      matchers: ['priority="low"']
      repeat_interval: 24h
    # One notification for an incident, however many units it runs through.
    - matchers: ['alarm="process"', 'area!=""']
      group_by: [area, incident]
    # A drift may stand for weeks, and operators have had the process alarm for it.
    - receiver: operators
      matchers: ['alarm="drift"']
      repeat_interval: 24h

# Nobody is notified until these have a way to reach them, such as email_configs or webhook_configs.
receivers:
  - name: operators
  - name: maintenance
