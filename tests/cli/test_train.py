import pytest

from testbed import plant
from testbed.support import pcamon, pcamon_json


@pytest.fixture
def normal(tmp_path):
    rows = plant.shift((700, {}), (40, {"TI104": 10.0}), (760, {}))
    return plant.write(tmp_path / "normal.csv", rows, SPARE=[14.62] * len(rows))


def test_train_says_what_it_did_and_inspect_says_it_again(normal, tmp_path):
    said = pcamon("train", normal, "-o", tmp_path / "model").stdout
    for fact in ("used of 1,500", "in upsets", "TI104", "constant at 14.62", "false alarms per day", "shift"):
        assert fact in said
    assert pcamon("inspect", tmp_path / "model").stdout.startswith(said.partition("\nWrote")[0])


def test_options_reach_the_model_and_json_stands_alone(normal, tmp_path):
    options = ["--method", "classic", "--components", 2, "--confidence", 0.95, "--exclude", "ti104"]
    trained = pcamon_json("train", normal, "-o", tmp_path / "model", *options, "--running", "SPARE > 1")
    assert trained == pcamon_json("inspect", tmp_path / "model")
    assert (trained["method"], trained["components"], list(trained["limits"])) == ("classic", 2, ["t2", "q"])
    assert trained["set_aside"]["TI104"] == "excluded"
    assert trained["settings"]["confidence"] == 0.95
    assert trained["running"]["when"] == [{"tag": "SPARE", "sign": ">", "value": 1}]


def test_inspect_knows_a_soft_sensor(normal, tmp_path):
    pcamon("regress", normal, "--target", "TI104", "-o", tmp_path / "model")
    assert "a soft sensor" in pcamon("inspect", tmp_path / "model").stdout
    assert pcamon_json("inspect", tmp_path / "model")["targets"] == ["TI104"]


def test_the_model_never_replaces_the_data(normal):
    before = normal.read_bytes()
    assert "is an input, and would be overwritten" in pcamon("train", normal, "-o", normal, status=2).stderr
    assert normal.read_bytes() == before
    assert "not a pcamon model" in pcamon("inspect", normal, status=2).stderr
