import base64
import signal
import ssl
import subprocess

import pytest
import yaml

from monitor.config import load_config
from monitor.errors import ConfigError
from testbed.output_servers import Receiver
from testbed.shifts import Shift
from testbed.support import eventually, free_port, program


def journal(live):
    return live.http("GET", "/api/events").json()


def failures(live):
    return live.metric("pcamon_output_failures_total", output="webhook")


def test_an_outage_and_a_crash_lose_nothing(daemon, receiver):
    live = daemon(outputs=[{"kind": "webhook", "url": f"{receiver.url}/hook"}]).start()
    shift = Shift(live).normal().fault()
    eventually(lambda: live.metric("pcamon_output_events_total") == 1)

    receiver.status = 503
    shift.normal().fault()
    eventually(lambda: failures(live) >= 2)
    assert live.metric("pcamon_output_healthy") == 0
    assert live.metric("pcamon_output_lag_seconds") > 0
    live.stop(signal.SIGKILL)
    assert live.log.count("cannot deliver: it answers 503") == 1

    receiver.status = 200
    live.start()
    eventually(lambda: len(receiver.events) >= 3)
    assert receiver.events == journal(live)
    assert len({request.headers["Idempotency-Key"] for request in receiver.seen}) == 3
    eventually(lambda: live.metric("pcamon_output_lag_seconds") == 0)


def shelve(live, reason=None):
    return live.api.shelve("reactor", "process", "ann", "1h", reason)


def lost(live, reason):
    return live.metric("pcamon_output_events_lost_total", output="webhook", reason=reason)


@pytest.mark.parametrize("status", [400, 413, 422])
def test_a_refused_event_is_reported_and_does_not_block_later_ones(daemon, receiver, status):
    receiver.status = lambda body: status if body["id"] in (2, 3) else 200
    live = daemon(outputs=[{"kind": "webhook", "url": receiver.url}]).start()
    for _ in range(4):
        shelve(live)
    eventually(lambda: live.metric("pcamon_output_events_total") == 2)
    assert ([event["id"] for event in receiver.events], lost(live, "refused")) == ([1, 4], 2)
    assert f"has lost event 3, since it answers {status}: reactor process shelved by ann" in live.log
    eventually(lambda: live.metric("pcamon_output_healthy") == 1)


def test_a_receiver_that_refuses_everything_gets_it_all_once_it_is_repaired(daemon, receiver):
    receiver.status = 400
    live = daemon(outputs=[{"kind": "webhook", "url": receiver.url}]).start()
    for _ in range(3):
        shelve(live)
    eventually(lambda: [request.body["id"] for request in receiver.seen][-3:] == [3, 1, 1])
    assert live.metric("pcamon_output_healthy") == 0
    receiver.status = 200
    eventually(lambda: len(receiver.events) == 3)
    assert (receiver.events, lost(live, "refused")) == (journal(live), 0)


def test_a_receiver_that_trickles_its_answer_fails_at_the_timeout(daemon, receiver):
    receiver.status = "trickle"
    live = daemon(outputs=[{"kind": "webhook", "url": receiver.url, "timeout": "300ms"}]).start()
    shelve(live)
    eventually(lambda: failures(live) >= 2)
    assert (live.metric("pcamon_output_healthy"), live.metric("pcamon_output_events_total")) == (0, 0)
    assert "does not answer in time" in live.log


def test_events_that_leave_the_journal_before_they_are_delivered_are_reported(daemon, receiver):
    receiver.status = 503
    live = daemon(outputs=[{"kind": "webhook", "url": receiver.url}], journal={"most_events": 2}).start()
    for _ in range(5):
        shelve(live)
    live.stop()
    assert "stops with undelivered events" in live.log
    receiver.status = 200
    live.start()
    eventually(lambda: len(receiver.events) == 2)
    assert (lost(live, "expired"), "has lost events 1 to 3" in live.log) == (3, True)


def test_the_text_for_slack_keeps_what_users_wrote_as_text(daemon, receiver):
    live = daemon(outputs=[{"kind": "webhook", "url": receiver.url}]).start()
    reason = '<!channel> "P&ID" *now*\n<http://127.0.0.1|here>'
    shelve(live, reason)
    body = eventually(lambda: receiver.taken)[0].body
    escaped = '&lt;!channel&gt; "P&amp;ID" *now* &lt;http://127.0.0.1|here&gt;'
    assert body["text"] == f"reactor process shelved by ann: {escaped}"
    assert (body["mrkdwn"], body["reason"]) == (False, reason)


def test_a_corrected_url_gets_the_backlog_and_a_new_receiver_gets_no_past(daemon, receiver):
    live = daemon(outputs=[{"kind": "webhook", "url": f"http://127.0.0.1:{free_port()}"}]).start()
    shift = Shift(live).normal().fault()
    eventually(lambda: "connection refused" in live.log)
    live.config["outputs"] = [
        {"kind": "webhook", "url": f"{receiver.url}/old"},
        {"kind": "webhook", "url": f"{receiver.url}/new", "name": "second"},
    ]
    assert live.reload()
    shift.normal()
    eventually(lambda: len(receiver.taken) == 3)
    assert sorted((r.path, r.body["id"]) for r in receiver.taken) == [("/new", 2), ("/old", 1), ("/old", 2)]


def test_a_shelved_alarm_is_silent_until_it_is_unshelved(daemon, receiver):
    live = daemon(outputs=[{"kind": "webhook", "url": receiver.url}]).start()
    live.api.shelve("reactor", "process", "ann", "1h")
    Shift(live).normal().fault()
    live.api.unshelve("reactor", "process", "ann")
    eventually(lambda: len(receiver.events) >= 2)
    assert [(e["event"], e["active"]) for e in receiver.events] == [("shelved", False), ("unshelved", True)]


def test_a_receiver_that_hangs_holds_up_neither_scoring_nor_stopping(daemon, receiver):
    receiver.open.clear()
    live = daemon(outputs=[{"kind": "webhook", "url": receiver.url, "timeout": "1h"}]).start()
    shift = Shift(live).normal().fault()
    eventually(lambda: receiver.seen)
    shift.normal()
    live.config["outputs"][0]["timeout"] = "200ms"
    assert live.reload()
    eventually(lambda: "does not answer in time" in live.log)
    assert live.stop() == 0


def test_secrets_stay_secret_and_a_redirect_is_not_followed(daemon, receiver, tmp_path):
    (tmp_path / "url").write_text(receiver.url.replace("//", "//ann:hush%401@") + "/hush2?key=hush3\n")
    receiver.status = 307
    # An HTTP library may warn of the header with no name, and quote the URL as it does.
    receiver.headers = {"Location": f"{receiver.url}/elsewhere", "no name\r\nX": "y"}
    live = daemon(outputs=[{"kind": "webhook", "secret_url": {"file": "url"}}]).start()
    live.api.shelve("reactor", "process", "ann", "1h")
    eventually(lambda: failures(live) >= 2)
    assert {request.path for request in receiver.seen} == {"/hush2?key=hush3"}
    assert receiver.seen[0].headers["Authorization"] == f"Basic {base64.b64encode(b'ann:hush@1').decode()}"
    assert "redirects are not followed" in live.log
    shown = live.log + "".join(live.http("GET", path).data.decode() for path in ("/metrics", "/api/status"))
    assert "hush" not in shown


def test_a_certificate_is_checked_and_a_private_authority_can_be_trusted(daemon, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "ca.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=plant -addext subjectAltName=IP:127.0.0.1"
    command = [program("openssl"), *request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    receiver = Receiver(tls)
    (tmp_path / "token").write_text("hush")
    try:
        live = daemon(outputs=[{"kind": "webhook", "url": receiver.url, "token": {"file": "token"}}]).start()
        live.api.shelve("reactor", "process", "ann", "1h")
        eventually(lambda: "TLS failed: CERTIFICATE_VERIFY_FAILED" in live.log)
        live.config["outputs"][0]["ca"] = "ca.pem"
        assert live.reload()
        assert eventually(lambda: receiver.taken)[0].headers["Authorization"] == "Bearer hush"
    finally:
        receiver.stop()


URL = "http://127.0.0.1:1/hush"


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [
        ([{"kind": "webhook"}], "either `url` or `secret_url`"),
        ([{"kind": "webhook", "url": "127.0.0.1/hush"}], "should look like"),
        ([{"kind": "webhook", "url": "http://127.0.0.1:hush/"}], "should look like"),
        ([{"kind": "webhook", "url": "http://ann:hush@127.0.0.1/"}], "as `secret_url`"),
        ([{"kind": "webhook", "secret_url": URL}], "{file: PATH}"),
        ([{"kind": "webhook", "url": URL, "ca": "absent.pem"}], "cannot read certificates"),
        ([{"kind": "webhook", "url": URL}] * 2, "its own `name`"),
        ([{"kind": "alertmanager", "url": URL, "labels": {"unit": "x"}}], "sets the label 'unit'"),
        ([{"kind": "alertmanager", "url": URL, "labels": {"a-b": "x"}}], "cannot be a label"),
    ],
)
def test_a_wrong_output_is_refused_without_quoting_its_url(tmp_path, outputs, cause):
    inputs = [{"kind": "zeromq", "bind": "tcp://127.0.0.1:1"}]
    config = {"inputs": inputs, "outputs": outputs, "units": {"u": {"model": "m"}}}
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(config))
    with pytest.raises(ConfigError) as refusal:
        load_config(tmp_path / "c.yaml")
    assert cause in str(refusal.value)
    assert "hush" not in str(refusal.value)
