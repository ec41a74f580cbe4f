"""A server that limits or refuses the worker's consumer."""

import asyncio

from monitor.cluster.subjects import SAMPLE_STREAM
from testbed import plant
from testbed.fleet import UNIT_DEFAULTS
from testbed.support import eventually

ROWS = plant.shift((50, {}))


def make_stream(fleet, **limits):
    js = fleet.client.js
    fleet.client.ask(lambda: js.add_stream(name=SAMPLE_STREAM, subjects=["pcamon.samples.>"], **limits))


def consumers(fleet):
    return fleet.client.ask(lambda: fleet.client.js.consumers_info(SAMPLE_STREAM))


def test_a_refused_consumer_is_told_everywhere_and_the_samples_wait(fleet):
    js = fleet.client.js
    make_stream(fleet, max_consumers=1)
    fleet.client.ask(lambda: js.add_consumer(SAMPLE_STREAM, durable_name="other"))
    worker = fleet.start(unit_defaults=UNIT_DEFAULTS | {"no_data_after": "2s"})
    fleet.send(ROWS)
    assert fleet.story(1) == [("reactor", 1, "no_data", "raised")]
    health = worker.http("GET", "/healthz")
    assert health.status == 503
    assert "maximum consumers limit reached" in health.json()["problem"]
    assert worker.log.count("maximum consumers limit reached") == 1
    assert worker.metric("pcamon_input_healthy") == 0

    fleet.client.ask(lambda: js.delete_consumer(SAMPLE_STREAM, "other"))
    worker.wait_for_samples(len(ROWS))
    assert fleet.story(2)[1] == ("reactor", 2, "no_data", "cleared")
    eventually(lambda: worker.http("GET", "/healthz").status == 200)
    assert worker.stop() == 0
    # Sooner than it would expire.
    eventually(lambda: not consumers(fleet), 10)


def test_pulls_keep_within_the_servers_largest_batch(make_fleet):
    fleet = make_fleet(jetstream="limits {max_request_batch: 7}")
    worker = fleet.start()
    fleet.send(ROWS)
    worker.wait_for_samples(len(ROWS))


def test_the_status_that_newer_servers_send_after_a_full_pull_ends_no_other_pull(fleet):
    """The test sends that status itself, so that any server will do."""
    pulls, connection = [], fleet.client.connection

    async def complete(pull):
        pulls.append(pull)
        status = b"NATS/1.0 409 Batch Completed\r\nNats-Pending-Messages: 0\r\n\r\n"
        if len(pulls) <= 20:
            await connection._send_command(
                b"HPUB %b %d %d\r\n%b\r\n" % (pull.reply.encode(), len(status), len(status), status)
            )
            await connection.flush()

    async def waiting_after_three_pulls():
        while len(pulls) < 3:
            await asyncio.sleep(0.05)
        return [each.num_waiting for each in await fleet.client.js.consumers_info(SAMPLE_STREAM)]

    worker = fleet.start()
    fleet.client.ask(lambda: connection.subscribe("$JS.API.CONSUMER.MSG.NEXT.>", cb=complete))
    assert fleet.client.ask(waiting_after_three_pulls) in ([0], [1])
    fleet.send(ROWS)
    worker.wait_for_samples(len(ROWS))
    assert len({pull.subject for pull in pulls}) == 1
