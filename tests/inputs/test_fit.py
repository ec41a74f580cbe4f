"""What `pcamon check` says of the MQTT and OPC UA inputs."""

import shlex
import sys
import tomllib

import pytest
import yaml

import monitor
from monitor.daemon.plan import load_plan
from monitor.demo.reactor import TAGS
from monitor.errors import ConfigError
from testbed import plant
from testbed.certificates import make_certificate
from testbed.support import ROOT, pcamon

MQTT = {"kind": "mqtt", "url": "mqtt://127.0.0.1:1", "topics": [{"topic": "a/#"}]}
OPCUA = {"kind": "opcua", "url": "opc.tcp://127.0.0.1:1", "nodes": {"reactor": {"FI101": "ns=2;i=1"}}}
LOGIN = {"username": "ops", "password": {"file": "password"}}
SECURITY = {"certificate": "a.pem", "key": "a.key", "server_certificate": "b.pem"}


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder = tmp_path_factory.mktemp("config")
    plant.trained().save(folder / "reactor.model")
    monitor.train(plant.shift((300, {})), tags=TAGS, method="classic").save(folder / "untimed.model")
    (folder / "password").write_text("s3cret")
    for name in "ab":
        make_certificate(folder, name)

    def write(*inputs):
        units = {name: {"model": f"{name}.model"} for name in ("reactor", "untimed")}
        (folder / "pcamon.yaml").write_text(yaml.safe_dump({"inputs": list(inputs), "units": units}))
        return folder / "pcamon.yaml"

    return write


def topic(**keys):
    return MQTT | {"topics": [{"topic": "a/#", **keys}]}


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        (topic(unit="boiler"), "no unit 'boiler'"),
        (topic(format="value"), "`period: 10s`"),
        (topic(format="kepware", unit="untimed"), "`period: 10s`"),
        (topic(format="value", unit="reactor", tags={"a/flow": "FI101"}), "own tags on the left"),
        (topic(topic="a/#/b"), "not a topic filter"),
        (topic(topic="a/x{unit}"), "not a topic filter"),
        (topic(topic="$share/g/a"), "shared subscription"),
        (MQTT | {"url": "127.0.0.1:1"}, "not a URL such as"),
        (MQTT | {"url": "mqtt://ops:s3cret@127.0.0.1:1"}, "no login"),
        (MQTT | LOGIN, "mqtts://"),
        (MQTT | {"tls": {"ca": "a.pem"}}, "mqtts://"),
        (MQTT | {"url": "mqtts://127.0.0.1:1", "tls": {"ca": "password"}}, "as a PEM certificate"),
        (
            MQTT | {"url": "mqtts://127.0.0.1:1", "tls": {"certificate": "a.pem", "key": "b.key"}},
            "cannot use",
        ),
        (OPCUA | {"nodes": {"boiler": {"FI101": "i=1"}}}, "no unit 'boiler'"),
        (OPCUA | {"nodes": {"untimed": {"FI101": "i=1"}}}, "`period: 10s`"),
        (OPCUA | {"nodes": {"reactor": {"FI101": "Line1.FI101"}}}, "not a node id"),
        (OPCUA | {"interval": "2m"}, "longer than"),
        (OPCUA | LOGIN, "could be read on the network"),
        (OPCUA | LOGIN | {"security": SECURITY | {"mode": "Sign"}}, "could be read on the network"),
        (OPCUA | {"security": {"certificate": "a.pem", "key": "a.key"}}, "server_certificate"),
        (OPCUA | {"security": SECURITY | {"key": "b.key"}}, "is not the key of"),
        (OPCUA | {"security": SECURITY | {"server_certificate": "none.der"}}, "cannot read"),
    ],
)
def test_a_mistake_is_named(config, section, cause):
    with pytest.raises(ConfigError) as error:
        load_plan(config(section))
    assert cause in str(error.value)
    assert "s3cret" not in str(error.value)


@pytest.mark.parametrize(
    "section",
    [
        topic(format="telegraf", unit="reactor") | LOGIN | {"allow_plain_password": True},
        OPCUA | LOGIN | {"security": SECURITY | {"policy": "Aes128_Sha256_RsaOaep"}},
        OPCUA | {"security": SECURITY | {"policy": "Aes256_Sha256_RsaPss"}},
    ],
)
def test_a_unit_fed_tag_by_tag_takes_its_models_period(config, section):
    assert [spec.period for spec in load_plan(config(section)).specs.values()] == [60, None]


def test_whole_samples_need_no_period(config):
    assert [spec.period for spec in load_plan(config(MQTT)).specs.values()] == [None, None]


def test_check_fails_for_a_server_listed_twice(config):
    assert "twice" in pcamon("check", config(MQTT, topic(topic="b")), status=2).stderr


@pytest.mark.parametrize(
    ("section", "module"),
    [(MQTT, "paho"), (OPCUA, "asyncua"), ({"kind": "nats", "url": "nats://127.0.0.1:4222"}, "nats")],
)
def test_an_absent_library_gives_the_command_that_installs_it(config, monkeypatch, section, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ConfigError) as refusal:
        load_plan(config(section))
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    command = shlex.split(str(refusal.value).partition("run: ")[2])
    assert command == [sys.executable, "-m", "pip", "install", extras[section["kind"]][0]]
