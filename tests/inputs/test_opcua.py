"""The real daemon on asyncua's server."""

import pytest
from asyncua import ua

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
