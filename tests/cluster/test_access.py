"""TLS, credentials, and what is refused before a worker starts."""

import base64
import json
import os
import ssl
import subprocess
import sys

import nkeys
import pytest
import yaml

from monitor.cluster.shard import Shard
from monitor.cluster.streams import BUCKET_STREAM
from monitor.cluster.subjects import ALARM_STREAM, SAMPLE_STREAM
from monitor.daemon.plan import load_plan
from monitor.errors import InputError
from testbed import plant
from testbed.support import pcamon, program

ROWS = plant.shift((10, {}))
URL = "nats://127.0.0.1:1"


def refusal(worker, status=1):
    worker.write_config()
    return pcamon("run", worker.path, status=status).stderr


def test_tls_with_a_client_certificate_and_a_password(make_fleet, tmp_path, monkeypatch):
    pem, key_file = str(tmp_path / "cert.pem"), str(tmp_path / "key.pem")
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=plant"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", pem, "-keyout", key_file]
    subprocess.run([program("openssl"), *request.split(), *files], check=True, capture_output=True)
    context = ssl.create_default_context(cafile=pem)
    context.load_cert_chain(pem, key_file)
    settings = f'tls {{cert_file: "{pem}", key_file: "{key_file}", ca_file: "{pem}", verify: true}}\n'
    settings += "authorization {user: plant, password: s3cret}"
    fleet = make_fleet(settings=settings, tls=context, user="plant", password="s3cret")
    for name, value in {"NATS_USER": "plant", "NATS_PASSWORD": "s3cret", "WRONG": "s3cond"}.items():
        monkeypatch.setenv(name, value)
    own = {"certificate": pem, "key": key_file}
    link = {"tls": {"ca": pem, **own}, "username": "plant", "password": {"env": "NATS_PASSWORD"}}

    worker = fleet.start(link=link)
    file = plant.write(tmp_path / "rows.csv", ROWS)
    options = ["--ca", pem, "--certificate", pem, "--key", key_file]
    pcamon("replay", file, "--to", fleet.servers.url, "--unit", "reactor", *options)
    worker.wait_for_samples(len(ROWS))

    assert "certificate verify failed" in refusal(fleet.worker(link | {"tls": own}))
    said = refusal(fleet.worker(link | {"password": {"env": "WRONG"}}))
    assert "Authorization Violation" in said
    assert "s3c" not in said + worker.log


def test_credentials_file(make_fleet, tmp_path):
    def pair(prefix):
        return nkeys.from_seed(nkeys.encode_seed(os.urandom(32), prefix))

    def token(issuer, holder, **claims):
        def part(data):
            return base64.urlsafe_b64encode(data).rstrip(b"=")

        body = {
            "iss": issuer.public_key.decode(),
            "sub": holder.public_key.decode(),
            "nats": {"version": 2, **claims},
        }
        signed = b".".join(
            part(json.dumps(each).encode()) for each in ({"typ": "JWT", "alg": "ed25519-nkey"}, body)
        )
        return (signed + b"." + part(issuer.sign(signed))).decode()

    operator, user = pair(nkeys.PREFIX_BYTE_OPERATOR), pair(nkeys.PREFIX_BYTE_USER)
    system, account = pair(nkeys.PREFIX_BYTE_ACCOUNT), pair(nkeys.PREFIX_BYTE_ACCOUNT)
    unlimited = dict.fromkeys(["subs", "data", "payload"], -1)
    limits = unlimited | dict.fromkeys(["conn", "mem_storage", "disk_storage", "streams", "consumer"], -1)
    accounts = {
        system.public_key.decode(): token(operator, system, type="account"),
        account.public_key.decode(): token(operator, account, type="account", limits=limits),
    }
    (tmp_path / "operator.jwt").write_text(token(operator, operator, type="operator"))
    creds = tmp_path / "plant.creds"
    creds.write_text(
        f"-----BEGIN NATS USER JWT-----\n{token(account, user, type='user', **unlimited)}\n"
        f"------END NATS USER JWT------\n\n-----BEGIN USER NKEY SEED-----\n{user.seed.decode()}\n"
        "------END USER NKEY SEED------\n"
    )
    settings = f'operator: "{tmp_path}/operator.jwt"\nsystem_account: {system.public_key.decode()}\n'
    settings += f"resolver: MEMORY\nresolver_preload: {json.dumps(accounts)}"
    fleet = make_fleet(settings=settings, user_credentials=str(creds))
    worker = fleet.start(link={"credentials": str(creds)})
    fleet.send(ROWS)
    worker.wait_for_samples(len(ROWS))


def test_streams_are_created_with_bounds(fleet):
    outputs = [{"kind": "nats", "url": fleet.servers.url, "keep": "30d", "most_events": 500}]
    assert "set `replicas: 1`" in refusal(fleet.worker({"replicas": 3}), status=2)
    assert "lower `most_gigabytes`" in refusal(fleet.worker({"most_gigabytes": 1e6}), status=2)
    fleet.start(link={"keep": "1h", "most_gigabytes": 0.5}, outputs=outputs)
    samples, alarms, state = (
        fleet.client.info(s).config for s in (SAMPLE_STREAM, ALARM_STREAM, BUCKET_STREAM)
    )
    assert (samples.max_age, samples.max_bytes) == (3600, 500_000_000)
    assert (alarms.max_age, alarms.max_msgs) == (30 * 86400, 500)
    assert state.max_msgs_per_subject == 1


@pytest.mark.parametrize(
    ("links", "words"),
    [
        ({"inputs": [{"kind": "nats", "url": "127.0.0.1"}]}, "not a URL such as"),
        (
            {"inputs": [{"kind": "nats", "url": "nats://plant:s3cret@127.0.0.1"}]},
            "does not belong in the URL",
        ),
        (
            {"inputs": [{"kind": "nats", "url": "nats://nats.invalid", "token": {"env": "PATH"}}]},
            "use tls://",
        ),
        ({"inputs": [{"kind": "nats", "url": URL, "credentials": "reactor.model"}]}, "not a .creds file"),
        (
            {"inputs": [{"kind": "nats", "url": URL}, {"kind": "zeromq", "bind": "ipc://in"}]},
            "the only input",
        ),
        ({"outputs": [{"kind": "nats", "url": "nats://127.0.0.1:2"}]}, "needs the input's `url`"),
        ({"inputs": [{"kind": "zeromq", "bind": "ipc://in"}]}, "--shard needs a `nats` input"),
    ],
)
def test_config_is_refused(tmp_path, links, words):
    plant.trained().save(tmp_path / "reactor.model")
    config = {"inputs": [{"kind": "nats", "url": URL}], "units_from": ".", **links}
    (tmp_path / "pcamon.yaml").write_text(yaml.safe_dump(config))
    with pytest.raises(InputError, match=words) as refused:
        load_plan(tmp_path / "pcamon.yaml", Shard(0, 2))
    assert "s3cret" not in str(refused.value)


def test_single_daemon_does_not_load_nats():
    check = "import sys, monitor.daemon.run, monitor.client; assert 'nats' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)
