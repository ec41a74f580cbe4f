"""`pcamon check`, and the config behind it."""

import shutil

import pytest

from monitor.daemon.plan import load_plan
from monitor.errors import ConfigError
from testbed import plant
from testbed.support import ROOT, pcamon

INPUTS = "inputs: [{kind: zeromq, connect: 'tcp://127.0.0.1:5555'}]\n"
UNITS = "units: {reactor: {model: reactor.model}}\n"


@pytest.fixture
def config(tmp_path):
    plant.trained().save(tmp_path / "reactor.model")

    def write(text, encoding="utf-8"):
        (tmp_path / "pcamon.yaml").write_text(text, encoding=encoding)
        return tmp_path / "pcamon.yaml"

    return write


def test_the_example_is_valid_from_any_folder(config):
    path = config((ROOT / "config/pcamon.yaml").read_text("utf-8"))
    assert "is valid" in pcamon("check", path, cwd="/").stdout
    assert not (path.parent / "state").exists()


def test_an_unknown_key_is_named_with_its_place(config):
    path = config(INPUTS + "units: {reactor: {model: reactor.model, on_dealy: 3}}")
    assert "units.reactor: unknown key `on_dealy`" in pcamon("check", path, status=2).stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "should hold keys"),
        (UNITS, "missing key `inputs`"),
        (INPUTS, "no units"),
        (INPUTS + UNITS + "htp: {}", "unknown key `htp`"),
        (INPUTS + UNITS + UNITS, "line 3: 'units' is there twice"),
        (INPUTS + UNITS + "http: {listen: nowhere}", "not an address"),
        (INPUTS + UNITS + "http: {token: {env: PCAMON_NO_SUCH}}", "PCAMON_NO_SUCH is not set"),
        (UNITS + "inputs: [{kind: kafka}]", "kafka"),
        (UNITS + "inputs: [{kind: zeromq}]", "either `bind` or `connect`"),
        (UNITS + "inputs: [{kind: zeromq, bind: '127.0.0.1:5555'}]", "not an endpoint"),
        (INPUTS + "units: {reactor: {model: gone.model}}", "unit reactor: cannot read the model"),
        (INPUTS + "units: {a/b: {model: reactor.model}}", "cannot be a unit's name"),
        (INPUTS + "units: {r: {model: reactor.model, no_data_after: soon}}", "'soon' is not a duration"),
        (INPUTS + "units: {r: {model: reactor.model, deadband: 5}}", "units.r.deadband"),
        (INPUTS + "units: {r: {model: reactor.model, period: 1s}}", "past samples 1m apart"),
        (INPUTS + "units: {r: {model: reactor.model, soft_sensors: [reactor.model]}}", "wrong kind"),
        (INPUTS + "units:\n\tr: {}", "line 3"),
    ],
)
def test_a_mistake_gets_its_cause(config, text, cause):
    with pytest.raises(ConfigError) as raised:
        load_plan(config(text))
    assert cause in str(raised.value)


@pytest.mark.parametrize("line", ["http: {token: hunter2}", "http: {token: hunter2: [}"])
def test_a_secret_written_into_the_config_is_refused_and_not_repeated(config, line):
    assert "hunter2" not in pcamon("check", config(INPUTS + UNITS + line), status=2).stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_units_come_from_a_folder_with_defaults_and_their_own_keys(config, tmp_path, encoding):
    (tmp_path / "models").mkdir()
    for name in ("101", "NO", "塔"):
        shutil.copy(tmp_path / "reactor.model", tmp_path / f"models/{name}.model")
    text = "units_from: models\nunit_defaults: {on_delay: 10m}\n"
    text += "units: {101: {on_delay: 2}, NO: , 塔: {priority: high}}"
    specs = load_plan(config(INPUTS + text, encoding)).specs
    assert {name: spec.rule.on_delay for name, spec in specs.items()} == {"101": 2, "NO": 10, "塔": 10}
    assert (specs["塔"].priority, specs["NO"].no_data_after) == ("high", 5 * plant.PERIOD)
