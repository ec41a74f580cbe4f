"""The real daemon on asyncua's server."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from asyncua import ua
from asyncua.common.utils import ServiceError

import monitor
from monitor.demo.reactor import TAGS
from testbed import plant
from testbed.certificates import make_certificate
from testbed.input_servers import Plc
from testbed.support import eventually

ROWS = plant.shift((2, {}))
NODES = {tag: f"ns=2;s=Line1.{tag}" for tag in TAGS} | {TAGS[1]: f"nsu=urn:plant;s=Line1.{TAGS[1]}"}
NODES[TAGS[2].lower()] = NODES.pop(TAGS[2])


@pytest.fixture
def plc():
    plc = Plc()
    yield plc
    plc.stop()


@pytest.fixture
def live(daemon, plc, tmp_path):
    plant.trained("classic").save(tmp_path / "reactor.model")
    unit = {"model": "reactor.model", "period": "200ms", "late_after": "200ms", "max_age": "2s"}
    return daemon(
        inputs=[{"kind": "opcua", "url": plc.url, "nodes": {"reactor": NODES}}], units={"reactor": unit}
    )


def is_row(score, number):
    expected = pytest.approx(plant.trained("classic").score(ROWS).t2[number])
    return score["quality"] == "good" and score["statistics"]["t2"]["value"] == expected


def test_steady_values_stay_good_and_a_bad_status_or_lost_server_makes_them_missing(live, plc, scores):
    plc.start(ROWS[0])
    next_score = scores(live)
    eventually(lambda: is_row(next_score(), 0))
    # For longer than the maximum age.
    assert all(is_row(next_score(), 0) for _ in range(15))
    assert live.metric("pcamon_input_connected", input=plc.url) == 1

    for status in (ua.StatusCodes.BadSensorFailure, ua.StatusCodes.UncertainLastUsableValue):
        plc.write(TAGS[0], 0, status)
        eventually(lambda: next_score()["quality"] == "degraded")
        plc.write(TAGS[0], ROWS[0, 0])
        eventually(lambda: is_row(next_score(), 0))

    live.config["units"]["reactor"]["max_age"] = "1h"
    assert live.reload()
    plc.stop()
    eventually(lambda: next_score()["quality"] == "bad")
    eventually(lambda: live.metric("pcamon_input_connected") == 0)
    plc.start(ROWS[1])
    eventually(lambda: is_row(next_score(), 1))
    assert live.stop() == 0
    assert "Traceback" not in live.log


def test_a_node_that_the_server_lacks_is_named_and_missing(live, plc, scores):
    live.config["inputs"][0]["nodes"]["reactor"] = NODES | {"TI104": "ns=2;s=Typo", "TI103": "nsu=urn:x;i=1"}
    plc.start(ROWS[0])
    next_score = scores(live)
    eventually(lambda: next_score()["quality"] == "degraded")
    assert "ns=2;s=Typo (BadNodeIdUnknown)" in live.log
    assert "nsu=urn:x;i=1 (no such namespace)" in live.log


def test_only_the_named_server_gets_the_password(live, plc, tmp_path):
    for name in ("client", "stranger"):
        make_certificate(tmp_path, name)
    plc.start(ROWS[0], make_certificate(tmp_path, "server"))
    security = {"certificate": "client.pem", "key": "client.key", "server_certificate": "stranger.pem"}
    live.config["inputs"][0] |= {"security": security, "username": "ops", "password": {"file": "password"}}
    (tmp_path / "password").write_text("s3cret-wrong")
    live.start()
    eventually(lambda: "server_certificate" in live.log)
    assert not plc.logins

    security["server_certificate"] = "server.pem"
    assert live.reload()
    eventually(lambda: "BadUserAccessDenied" in live.log)
    assert live.metric("pcamon_samples_total") == 0

    (tmp_path / "password").write_text("s3cret-right")
    assert live.reload()
    eventually(lambda: live.metric("pcamon_samples_total") > 0)
    assert "s3cret" not in live.log + live.http("GET", "/metrics").data.decode()


def test_a_node_that_fails_when_a_lost_subscription_is_made_again_is_missing(live, plc, scores):
    async def without_one(call, usual):
        call.ItemsToCreate[0].ItemToMonitor.NodeId = ua.NodeId("Gone", 2)
        return await usual(call)

    live.config["units"]["reactor"]["max_age"] = "1h"
    plc.start(ROWS[0])
    next_score = scores(live)
    eventually(lambda: is_row(next_score(), 0))
    plc.on_monitor(without_one)
    plc.drop_subscriptions()
    eventually(lambda: next_score()["quality"] == "degraded")
    assert all(next_score()["quality"] == "degraded" for _ in range(5))
    assert "BadNodeIdUnknown" in live.log


def test_a_server_that_has_failed_gives_no_values_until_it_runs_again(live, plc, scores):
    plc.start(ROWS[0])
    next_score = scores(live)
    eventually(lambda: is_row(next_score(), 0))
    plc.set(ua.ObjectIds.Server_ServerStatus_State, ua.ServerState.Failed, ua.VariantType.Int32)
    eventually(lambda: next_score()["quality"] == "bad")
    assert live.metric("pcamon_input_healthy") == 0
    assert "the server's state is Failed" in live.http("GET", "/healthz").json()["problem"]
    plc.set(ua.ObjectIds.Server_ServerStatus_State, ua.ServerState.Running, ua.VariantType.Int32)
    eventually(lambda: is_row(next_score(), 0))


@pytest.mark.parametrize("stated", [True, False])
def test_it_keeps_within_the_servers_limits_on_a_call_and_a_subscription(live, plc, scores, stated):
    sizes, held = [], Counter()

    async def limited(call, usual):
        sizes.append(len(call.ItemsToCreate))
        if sizes[-1] > 3:
            raise ServiceError(ua.StatusCodes.BadTooManyOperations)
        call.ItemsToCreate = call.ItemsToCreate[: 4 - held[call.SubscriptionId]]
        held[call.SubscriptionId] += len(call.ItemsToCreate)
        full = ua.MonitoredItemCreateResult(ua.StatusCode(ua.StatusCodes.BadTooManyMonitoredItems))
        return await usual(call) + [full] * (sizes[-1] - len(call.ItemsToCreate))

    plc.start(ROWS[0])
    limit = ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxMonitoredItemsPerCall
    plc.set(limit, 3 if stated else 0, ua.VariantType.UInt32)
    plc.on_monitor(limited)
    next_score = scores(live)
    eventually(lambda: is_row(next_score(), 0))
    assert (max(sizes), list(held.values())) == (3 if stated else len(TAGS), [4, 4, 2])
    assert "has no values" not in live.log


def test_values_are_no_fresher_than_the_interval_that_the_server_grants(live, plc, tmp_path):
    async def slowly(call, usual):
        results = await usual(call)
        for result in results:
            result.RevisedSamplingInterval = 5000.0
        return results

    live.config["units"]["reactor"]["max_age"] = "400ms"
    live.config["units"]["reactor"]["no_data_after"] = "2s"
    plc.start(ROWS[0])
    plc.on_monitor(slowly)
    live.start()
    eventually(lambda: live.story().count(("no_data", "cleared")) and live.metric("pcamon_samples_total"))
    assert "ns=2;s=Line1.FI101 (every 5s)" in live.log
    assert live.metric("pcamon_input_connected") == 1


def test_slow_nodes_among_fast_ones_are_counted(live, plc):
    async def two_slowly(call, usual):
        results = await usual(call)
        for result in results[:2]:
            result.RevisedSamplingInterval = 5000.0
        return results

    plc.start(ROWS[0])
    plc.on_monitor(two_slowly)
    live.start()
    eventually(lambda: live.metric("pcamon_samples_total"))
    assert live.metric("pcamon_input_slow_nodes") == 2


def test_a_string_node_may_name_the_grade_or_a_switchs_state(daemon, plc, scores, tmp_path):
    random, second = np.random.default_rng(0), np.arange(1200) // 300 % 2
    history = pl.DataFrame(
        {name: 10 * second + random.normal(size=1200) for name in "ABC"}
        | {"Fan": random.choice(["ON", "OFF"], 1200), "Grade": np.array(["Film", "6200B"])[second]}
    )
    monitor.train(history, method="classic", mode_tag="Grade").save(tmp_path / "line.model")
    plc.tags = history.columns
    plc.start(np.array([0.1, 0.2, 0.3, "ON", "Film"], object))
    nodes = {tag: f"ns=2;s=Line1.{tag}" for tag in plc.tags}
    next_score = scores(
        daemon(
            inputs=[{"kind": "opcua", "url": plc.url, "nodes": {"line": nodes}}],
            units={"line": {"model": "line.model", "period": "200ms", "late_after": "200ms"}},
        )
    )

    def shows(mode):
        score = next_score()
        return score["quality"] == "good" and score["mode"] == mode

    eventually(lambda: shows("Film"))
    # The other tags stay as they were, so only the text can change the mode.
    plc.write("Grade", "6200B")
    eventually(lambda: shows("6200B"))
