# Check with `pcamon check pcamon.yaml`, start with `pcamon run pcamon.yaml`.
# Paths are relative to this file. docs/config.md lists every key.

inputs:
  - kind: zeromq
    connect: tcp://127.0.0.1:5555   # or bind:
    socket: sub                     # pull makes a fast sender wait, so no sample is dropped

outputs:
  - kind: zeromq
    bind: tcp://127.0.0.1:5556      # events on alarm/<unit>/, a heartbeat on status/
    scores: false                   # true adds each sample's statistics on score/<unit>/

http:
  listen: 127.0.0.1:9464            # metrics, health, the alarm API and the status page
  # token: {file: token}            # needed to acknowledge or shelve when listening beyond loopback

state_dir: state                    # holds the journal; one daemon to a folder

units:
  reactor:
    model: reactor.model            # from `pcamon train`
    priority: medium                # low, medium, high or urgent
    # area: line1                   # units of one area share incidents
    # tags: ["TI1*", FI101]         # for `pcamon train --config`
    # no_data_after: 30s            # default: five sampling periods
    # on_delay: 5                   # samples, or a duration; the model has its own default
    # running: [FI101 > 5]          # while this does not hold, the unit is stopped, not faulty
    # settle: 10m
    # period: 1m                    # for gateways that send each tag when it changes
    # soft_sensors: [outlet.model]  # from `pcamon regress`
