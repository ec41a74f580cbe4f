import zmq

from testbed import trials


def test_a_subscriber_that_never_reads_does_not_stall_scoring(daemon):
    live = daemon()
    live.config["outputs"][0]["scores"] = True
    live.start()
    with zmq.Context.instance().socket(zmq.SUB) as idle:
        idle.rcvhwm, idle.rcvbuf = 1, 4096
        idle.subscribe(b"")
        idle.connect(live.output)
        idle.recv_multipart()
        live.send(*map(trials.round_message, range(200)))
        live.wait_for_samples(200 * len(trials.ROUND))
