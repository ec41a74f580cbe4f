import numpy as np
import pandas as pd
import pytest

from monitor.demo.reactor import TAGS
from testbed import plant
from testbed.support import DATA, need, pcamon, pcamon_json


def flagged(model, frame, tag, shift, folder):
    """The share of rows over a limit, with the tag moved up and then down."""
    shares = []
    for sign in (1, -1):
        frame.assign(**{tag: frame[tag] + sign * shift}).to_csv(folder / "moved.csv", index=False)
        pcamon("score", model, folder / "moved.csv", "-o", folder / "scores.csv")
        shares.append(pd.read_csv(folder / "scores.csv").exceeded.mean())
    return np.mean(shares)


def test_the_stated_shift_is_flagged_half_the_time_and_shown_everywhere(tmp_path):
    data, model = plant.write(tmp_path / "normal.csv", plant.shift((2000, {}), seed=1)), tmp_path / "model"
    said = pcamon("train", data, "-o", model, "--report", tmp_path / "report.html").stdout
    shift = pcamon_json("inspect", model)["detectable_shifts"][TAGS.index("TI104")]
    for text in (said, (tmp_path / "report.html").read_text(encoding="utf-8")):
        assert f"{shift:.3g}" in text.partition("Smallest detectable shift")[2]
        assert "only for a while" in text
    live = pd.read_csv(plant.write(tmp_path / "live.csv", plant.shift((1000, {}))))
    assert 0.35 < flagged(model, live, "TI104", shift, tmp_path) < 0.65


def test_compare_warns_only_where_the_shift_grew(tmp_path):
    wandering = plant.shift((2000, {}), seed=3)
    wandering[:, TAGS.index("TI104")] += np.sin(np.arange(2000) / 50)
    data = plant.write(tmp_path / "wandering.csv", wandering)
    pcamon("train", data, "-o", tmp_path / "blind")
    old, like = tmp_path / "old", tmp_path / "like"
    plant.trained().save(old)
    plant.trained(seed=4).save(like)
    assert "shift grew: TI104 from" in pcamon("compare", old, tmp_path / "blind", data).stdout
    assert pcamon_json("compare", old, like, data)["warnings"] == []


def test_a_week_that_blinds_the_model_to_a_bias_is_shown_up(tmp_path):
    data, old, new = DATA / "hard/sulfur_process.csv", tmp_path / "old", tmp_path / "new"
    need(data.exists(), "the public data sets are absent")
    part = pcamon_json("train", data, "-o", old, "--to", "2026-11-05T22:00")
    whole = pcamon_json("train", data, "-o", new)
    at = whole["tags"].index("AIR_SWS")
    assert max(mode["detectable_shifts"][at] for mode in part["modes"]) == part["detectable_shifts"][at]
    assert part["detectable_shifts"][at] < 0.2 < whole["detectable_shifts"][at]

    rows = pd.read_csv(data)[:7080]
    assert flagged(old, rows, "AIR_SWS", 0.2, tmp_path) > 0.9
    assert flagged(new, rows, "AIR_SWS", 0.2, tmp_path) < 0.1
    for model, said in ((old, part), (new, whole)):
        share = flagged(model, rows, "AIR_SWS", said["detectable_shifts"][at], tmp_path)
        assert share == pytest.approx(0.5, abs=0.2)
    assert "AIR_SWS from" in pcamon_json("compare", old, new, data)["warnings"][0]
