from contextlib import closing

import zmq

from monitor.config.zeromq import ZeromqInput
from monitor.inputs.zeromq import ZeromqReader
from testbed.support import free_port


def test_a_flood_of_large_blocks_meets_back_pressure_before_it_fills_memory():
    config = ZeromqInput(bind=f"tcp://127.0.0.1:{free_port()}", socket="pull")
    block, taken = bytes(500_000), 0
    with closing(ZeromqReader(config)), zmq.Context.instance().socket(zmq.PUSH) as sender:
        sender.sndhwm, sender.linger = 1, 0
        sender.connect(config.endpoint)
        while taken < 200e6 and sender.poll(500, zmq.POLLOUT):
            sender.send(block)
            taken += len(block)
    assert 0 < taken < 200e6
