import json
import threading
import time
from contextlib import closing

import pytest
import zmq

from monitor.config.zeromq import ZeromqInput
from monitor.inputs.zeromq import ZeromqReader
from monitor.tables import read_table
from monitor.times import Now
from testbed import plant
from testbed.support import eventually, free_port


@pytest.mark.parametrize(("size", "most"), [(500_000, 100e6), (9 * 2**20, 400e6)])
def test_a_flood_of_large_blocks_meets_back_pressure_before_it_fills_memory(size, most):
    config = ZeromqInput(bind=f"tcp://127.0.0.1:{free_port()}", socket="pull")
    block, taken = bytes(size), 0
    with closing(ZeromqReader(config)), zmq.Context.instance().socket(zmq.PUSH) as sender:
        sender.sndhwm, sender.linger = 1, 0
        sender.connect(config.endpoint)
        while taken < most and sender.poll(500, zmq.POLLOUT):
            sender.send(block)
            taken += len(block)
    assert 0 < taken < most


@pytest.mark.parametrize(("stays", "missed_after"), [(1, 300), (60, 0)])
def test_a_lasting_sender_is_missed_at_once_and_a_brief_one_when_it_is_overdue(stays, missed_after):
    config = ZeromqInput(bind=f"tcp://127.0.0.1:{free_port()}", socket="pull")
    with closing(ZeromqReader(config)) as reader:
        reader.overdue_after = 300

        def connected(seconds):
            reader.on_tick(None, Now(seconds, seconds))
            return reader.connected

        with zmq.Context() as context, context.socket(zmq.PUSH) as sender:
            sender.connect(config.endpoint)
            eventually(lambda: connected(0))
        eventually(lambda: not (connected(stays) and reader._peers))
        assert connected(stays + 299) == bool(missed_after)
        assert not connected(stays + missed_after)


def test_clean_restarts_lose_nothing_of_a_push_sender_that_goes_on(daemon, tmp_path):
    live = daemon(outputs=[{"kind": "recording", "folder": "recordings"}])
    rows, sent, done = plant.shift((100, {})), [], threading.Event()

    def send():
        with zmq.Context.instance().socket(zmq.PUSH) as sender:
            sender.sndhwm = 0
            sender.connect(live.input)
            while not done.is_set():
                sender.send(json.dumps(plant.sample(rows[len(sent) % 100], len(sent))).encode())
                sent.append(None)
                time.sleep(0.0005)

    thread = threading.Thread(target=send)
    thread.start()
    try:
        for _ in range(4):
            live.start()
            eventually(
                lambda: (
                    live.metric("pcamon_samples_total") and not live.metric("pcamon_processing_lag_seconds")
                )
            )
            assert live.stop() == 0
    finally:
        done.set()
        thread.join()
    live.start()
    last = plant.START + plant.PERIOD * (len(sent) - 1)
    eventually(lambda: live.metric("pcamon_last_sample_timestamp_seconds") == last)
    assert live.stop() == 0
    assert len(read_table([tmp_path / "recordings" / "reactor"]).values) == len(sent)
