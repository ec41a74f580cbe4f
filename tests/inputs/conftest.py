import json

import pytest
import zmq

from testbed.input_servers import Broker


@pytest.fixture
def broker(tmp_path):
    broker = Broker(tmp_path)
    yield broker
    broker.stop()


@pytest.fixture
def scores():
    """Starts a daemon, and gives a function that waits for the next score it publishes."""
    with zmq.Context.instance().socket(zmq.SUB) as subscriber:

        def next_score():
            while (frames := subscriber.recv_multipart())[0] == b"status/":
                pass
            return json.loads(frames[1])

        def start(live):
            live.config["outputs"][0]["scores"] = True
            live.start()
            subscriber.rcvtimeo = 60_000
            subscriber.subscribe(b"score/")
            subscriber.subscribe(b"status/")
            subscriber.connect(live.output)
            subscriber.recv_multipart()
            return next_score

        yield start
