"""The detectors' contract, as far as it applies to batches, and the two ways of aligning them."""

from dataclasses import replace
from functools import cache

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import monitor
from monitor import codec
from monitor.demo.batch_reactor import TAGS, stack
from monitor.errors import ModelError
from monitor.records import Table, to_code
from monitor.storage.model_file import write_model
from testbed.batch_plant import biased, runs, trained
from testbed.synthetic import with_gaps

FRESH = runs(60, seed=7)


def paced(count, seed):
    """Batches with no phases, each at a pace of its own."""
    random, parts = np.random.default_rng(seed), []
    for number in range(count):
        done = np.linspace(0, 1, random.integers(70, 140))
        course = np.column_stack([10 * done, 5 * np.sin(6 * done), 8.0 * (done > 0.5), 6 * done**2])
        parts.append(
            np.column_stack([np.full(len(done), number), course + random.normal(0, 0.1, course.shape)])
        )
    return Table(["batch", "A", "B", "C", "D"], np.concatenate(parts))


@cache
def warped():
    return monitor.train(paced(30, 0), batch="batch")


def alarmed(model, table):
    scores = model.score(table)
    return set(scores.batch[scores.alarm])


@given(cuts=st.sets(st.integers(1, 69), max_size=30) | st.just(range(1, 70)), gaps=st.sampled_from([0, 0.2]))
@settings(max_examples=15)
@pytest.mark.parametrize("alignment", ["clock", "warping"])
def test_any_split_into_blocks_gives_the_same_statistics_and_diagnosis(alignment, cuts, gaps):
    model, values = (
        (trained(), FRESH[0].values) if alignment == "clock" else (warped(), paced(1, 5).values[:, 1:])
    )
    detector = model.baseline.detector
    phases = with_gaps(np.array([[to_code(it)] for it in FRESH[0].phases[:70]]), gaps, seed=1)
    advances = np.where(np.arange(70) % 17 == 16, 3.0, 1.0)
    rows = np.column_stack(
        [
            with_gaps(values[:70], gaps, seed=2),
            phases if alignment == "clock" else advances * np.nan,
            advances,
        ]
    )

    def run(blocks):
        memory, found = detector.start(), []
        for block in blocks:
            block.flags.writeable = False
            reading = detector.score(memory, block, False)
            memory = codec.decode(codec.encode(memory), dict[str, np.ndarray])
            found.append(
                np.column_stack((reading.statistics, reading.steps, *reading.diagnose(np.arange(len(block)))))
            )
        return np.vstack(found), memory["scores"]

    for split, whole in zip(run(np.split(rows, sorted(cuts))), run([rows]), strict=True):
        np.testing.assert_allclose(split, whole, rtol=1e-7, atol=1e-9)


def test_the_false_rate_is_a_share_of_batches():
    def false_rate(confidence):
        models = [
            monitor.train(stack(runs(40, seed)), batch="batch", phase="phase", confidence=confidence)
            for seed in (1, 2, 3)
        ]
        return np.mean([len(alarmed(model, stack(FRESH))) for model in models]) / len(FRESH)

    assert false_rate(0.95) <= 0.07
    assert 0.12 < false_rate(0.7) < 0.4


@pytest.mark.parametrize(("tag", "size"), [("TI203", 2.0), ("PI201", -0.2), ("JI201", 0.6)])
def test_a_biased_sensor_is_named_with_its_true_value(tag, size):
    scores = trained().score(stack([biased(FRESH[0], tag, size)]))
    assert not scores.alarm[:50].any()
    assert scores.alarm[58:].all()
    assert np.mean(scores.suspect[58:] == tag) > 0.9
    assert abs(scores.suspects(60)[0].expected - FRESH[0].values[60, TAGS.index(tag)]) < abs(size) / 4


@pytest.mark.parametrize("size", [5, -30, 1e30])
@pytest.mark.parametrize("row", [1, 40, 80])
def test_a_lone_spike_raises_no_alarm(size, row):
    table = stack(FRESH[:1])
    table.values[row, -1] += size
    assert not trained().score(table).alarm.any()


def test_missing_values_neither_flood_nor_blind_nor_take_the_blame():
    table = stack([*FRESH[:20], biased(FRESH[20])])
    table.values[:, 2:] = with_gaps(table.values[:, 2:], 0.05)
    table.values[:, table.tags.index("TI202")] = np.nan
    assert "B021" in alarmed(trained(), table)
    assert len(alarmed(trained(), table)) <= 3
    assert "TI202" not in set(trained().score(table).suspect)


def test_units_and_zeros_do_not_matter():
    def statistics(factors, zeros):
        training, live = (
            replace(it, values=it.values * [1, 1, *factors] + [0, 0, *zeros])
            for it in (stack(runs(12, 0)), stack([biased(FRESH[0])]))
        )
        return list(monitor.train(training, batch="batch", phase="phase").score(live).statistics.values())

    np.testing.assert_allclose(
        statistics([1e-6, 1e5, -3, 1, 1, 1], [0, 0, 0, 273, 0, 0]), statistics([1] * 6, [0] * 6), rtol=1e-4
    )


def test_time_warping_follows_each_batchs_pace_and_still_sees_a_small_fault():
    assert warped().baseline.detector.trajectory.phases[0].warped
    assert not any(phase.warped for phase in trained().baseline.detector.trajectory.phases)
    table = paced(20, 1)
    assert len(alarmed(warped(), table)) <= 3
    # By the clock, good batches are several units apart there.
    table.values[table.values[:, 1] > 4, 4] += 1
    assert len(alarmed(warped(), table)) >= 18


def test_a_file_with_a_good_checksum_and_bad_numbers_is_refused(tmp_path):
    baseline = trained().baseline
    arrays = {
        name: it
        for name, it in msgspec.structs.asdict(baseline.detector).items()
        if isinstance(it, np.ndarray)
    }
    for name, value in [
        (name, bad) for name, it in arrays.items() for bad in (it * np.nan, it[1:], it[None])
    ]:
        broken = codec.decode(codec.encode(baseline), type(baseline))
        setattr(broken.detector, name, value)
        write_model(tmp_path / "model", broken)
        with pytest.raises(ModelError, match="damaged"):
            monitor.load_model(tmp_path / "model")


@pytest.mark.parametrize("code", [99999, -1e300])
def test_an_error_code_in_training_does_not_blind_its_tag(code):
    table = stack(runs(25, 0))
    table.values[:, 2:] = with_gaps(table.values[:, 2:], 0.05)
    table.values[900:905, -1] = code
    model = monitor.train(table, batch="batch", phase="phase")
    assert "taken as missing: TI203 in batch" in model.baseline.summary.notes[0]
    assert alarmed(model, stack([FRESH[0], biased(FRESH[1])])) == {"B002"}
