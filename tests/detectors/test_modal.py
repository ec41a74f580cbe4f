"""The live choice of mode, for every method."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import monitor
from monitor import codec
from monitor.detectors import METHODS
from monitor.engine.spec import UnitSpec
from monitor.errors import ModelError
from monitor.storage.model_file import write_model
from testbed.grades import Plant
from testbed.synthetic import train, with_gaps

pytestmark = pytest.mark.parametrize("method", METHODS)
CODES = np.array([310, 7, 40_000_001.0])
BYPASS, GRADE = 2, 12


def plant():
    """The first grade keeps a bypass shut, and the second is much the noisiest."""
    made = Plant(3, apart=20)
    made.levels[0, BYPASS] = made.spreads[0, BYPASS] = 0.0
    made.spreads[1] *= 3
    return made


def run(*campaigns, ramp=0, tagged=False):
    rows, _ = plant().run(*campaigns, ramp=ramp)
    return np.column_stack([rows, CODES[np.repeat(*np.array(campaigns).T)]]) if tagged else rows


@cache
def model_of(method, tagged=False):
    rows = run(*[(0, 600), (1, 500), (2, 400)] * 3, ramp=30, tagged=tagged)
    return train(with_gaps(rows, 0.01), method=method, mode_tag="t12" if tagged else None)


@pytest.mark.parametrize("tagged", [False, True])
@settings(max_examples=20)
@given(cuts=st.sets(st.integers(1, 149), max_size=60), gaps=st.sampled_from([0, 0.02, 0.3]))
def test_any_split_into_blocks_gives_the_same_result(method, tagged, cuts, gaps):
    detector = model_of(method, tagged).baseline.detector
    rows = run((1, 1), (0, 40), (2, 2), (0, 20), (2, 3), (1, 44), (2, 40), tagged=tagged)
    rows = with_gaps(rows, gaps, seed=len(cuts))
    rows[100:125, 4] += 1e9

    def scored(blocks):
        memory, found, warming = detector.start(), [], 0
        for block in blocks:
            block.flags.writeable = False
            it = detector.score(memory, block, not np.isnan(block).any())
            memory = codec.decode(codec.encode(memory), dict[str, np.ndarray])
            contributions = it.diagnose(np.arange(len(block))).contributions
            found.append(np.column_stack([it.modes, it.statistics / it.limits, contributions.max(axis=1)]))
            warming += it.warming
        return np.vstack(found), warming

    (whole, warming), (split, split_warming) = scored([rows]), scored(np.split(rows, sorted(cuts)))
    np.testing.assert_allclose(split, whole, rtol=1e-5, atol=1e-6)
    assert split_warming == warming
    assert set(whole[:, 0]) == {0, 1, 2}


def test_a_quick_change_raises_no_alarm_and_a_brief_one_is_not_followed(method):
    scores = model_of(method).score(run((0, 100), (2, 100), (1, 2), (2, 30)))
    assert list(scores.mode) == ["1"] * 102 + ["3"] * 130
    assert scores.exceeded[[100, 101, 200, 201]].all()
    assert not scores.alarm[90:200].any()


def test_a_slow_change_alarms_until_the_unit_has_settled(method):
    scores = model_of(method).score(run((0, 100), (1, 300), ramp=60))
    assert scores.exceeded[110:145].all()
    assert scores.alarm[130]
    assert (scores.mode[170], scores.alarm[-1]) == ("2", False)


@pytest.mark.parametrize("tags", [1, 3, 5])
def test_a_fault_that_leans_to_a_noisier_mode_does_not_pass_as_it(method, tags):
    rows = run((2, 300))
    farthest = np.argsort(-np.abs(plant().levels[1] - plant().levels[2]))[:tags]
    rows[100:, farthest] = plant().levels[1, farthest]
    scores = model_of(method).score(rows)
    assert scores.exceeded[100:].all()
    assert tags > 1 or set(scores.mode) == {"3"}


def test_a_faulty_sensor_is_still_named_after_a_change(method):
    rows = run((0, 100), (2, 100))
    rows[50:, 7] += 500
    scores = model_of(method).score(rows)
    assert scores.alarm[60:].all()
    assert (set(scores.mode[105:]), set(scores.suspect[105:])) == ({"3"}, {"T7"})


def test_a_tag_that_rests_in_one_mode_is_watched_there_and_never_called_frozen(method):
    model, rows = model_of(method), run((0, 600))
    rows[500:, BYPASS] = 30
    scores = model.score(rows)
    assert scores.exceeded[:500].mean() < 0.04
    assert set(scores.suspect[500:]) == {f"T{BYPASS}"}
    assert list(UnitSpec.of(model.baseline).frozen_after > 1e9) == [tag == BYPASS for tag in range(12)]


def test_the_tag_decides_at_once_and_the_readings_must_agree(method):
    rows = run((0, 100), (1, 100), (2, 100), tagged=True)
    rows[200:, GRADE] = CODES[1]
    scores = model_of(method, True).score(rows)
    assert list(scores.mode) == ["310"] * 100 + ["7"] * 200
    assert not scores.alarm[:200].any()
    assert scores.exceeded[200:].all()


def test_an_unknown_code_alarms_and_is_named(method):
    rows = run((2, 200), tagged=True)
    rows[100:, GRADE] += 1
    scores = model_of(method, True).score(rows)
    assert set(scores.suspect[100:]) == {"T12"}
    assert (scores.suspects(150)[0].value, scores.alarm[-1]) == (CODES[2] + 1, True)


def test_without_its_tag_the_mode_follows_the_best_fit(method):
    rows = run((0, 100), (1, 100), tagged=True)
    rows[50:, GRADE] = np.nan
    scores = model_of(method, True).score(rows)
    assert list(scores.mode) == ["310"] * 102 + ["7"] * 98
    assert not scores.alarm.any()


def test_a_stop_in_which_nothing_moves_can_be_a_mode(method):
    rows = run((2, 3000))
    stopped = np.arange(3000) % 1000 >= 700
    rows[stopped] = 0.0
    scores = train(rows, method=method, components=2).score(rows)
    assert set(scores.mode[705:1000]) == {"2"}
    assert not scores.exceeded[705:1000].any()


def test_the_file_keeps_every_mode_and_a_damaged_one_is_refused(method, tmp_path):
    model, rows = model_of(method, True), run((0, 50), (1, 50), tagged=True)
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(monitor.load_model(tmp_path / "model").score(rows).q, model.score(rows).q)
    precisions = model.baseline.detector.precisions
    damage = {"names": ("1",), "codes": (1.0,), "mode_tag": 13, "dwell": 0, "precisions": precisions * np.nan}
    for name, value in damage.items():
        broken = codec.decode(codec.encode(model.baseline), type(model.baseline))
        setattr(broken.detector, name, value)
        write_model(tmp_path / "model", broken)
        with pytest.raises(ModelError, match="damaged"):
            monitor.load_model(tmp_path / "model")
