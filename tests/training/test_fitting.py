import tracemalloc

import numpy as np
import pytest

import monitor
from monitor.baseline import Settings
from monitor.detectors import METHODS
from monitor.errors import InputError
from monitor.records import Table
from monitor.training import fit
from testbed.synthetic import biased, names, process, train, with_gaps

TRAINING, LIVE = np.split(process(5000), [2000])


@pytest.mark.parametrize("method", METHODS)
def test_an_upset_is_set_aside_and_does_not_blind_the_model(method):
    model = train(biased(TRAINING, 4, 8, 950, 1050), period=60, method=method)
    (upset,) = model.baseline.summary.upsets
    assert (upset.first_row, upset.last_row, upset.tag) == (951, 1050, "T4")
    assert upset.end - upset.start == 99 * 60
    assert model.baseline.summary.rows_left_out == {"in upsets": 100}
    assert model.limits == pytest.approx(train(TRAINING, method=method).limits, rel=0.1)


@pytest.mark.parametrize("options", [{"keep_upsets": True}, {"limits": "textbook"}])
def test_upsets_can_be_kept(options):
    assert train(biased(TRAINING, 4, 8, 950, 1050), **options).baseline.summary.rows_used == 2000


@pytest.mark.parametrize("value", [-9999, 3.4e38])
def test_recurring_failure_codes_do_not_blind_their_tag(value):
    rows = TRAINING.copy()
    rows[50::100, 2] = value
    baseline = train(rows).baseline
    assert baseline.summary.rows_left_out == {"in upsets": 20}
    assert baseline.detector.stds[2] == pytest.approx(TRAINING[:, 2].std(), rel=0.02)


def test_a_standby_pump_that_runs_now_and_then_is_no_upset():
    rows = np.column_stack([TRAINING, np.arange(2000) % 600 // 12 == 20])
    assert train(rows).baseline.summary.upsets == []


def test_a_change_that_lasts_to_the_end_is_learned_if_it_is_the_new_normal():
    model = train(biased(TRAINING, 4, 8, 1900), new_normal=True)
    assert any("From row 1901 to its end" in note for note in model.baseline.summary.notes)
    new_normal = biased(LIVE, 4, 8)
    assert model.score(new_normal).exceeded.mean() < 0.1
    assert model.score(biased(new_normal, 7, 4)).exceeded.mean() > 0.95


def test_gaps_are_filled_or_dropped_and_counted():
    rows = with_gaps(TRAINING, 0.03)
    rows[:1500, 9] = np.nan
    rows[100:110] = np.nan
    filled, dropped = (train(rows, gaps=gaps).baseline.summary for gaps in ("fill", "drop"))
    assert "missing" in filled.set_aside["T9"]
    assert filled.rows_left_out == {"mostly missing": 10}
    assert filled.values_filled == np.isnan(rows[:, :9]).sum() - 90
    assert dropped.rows_used == (~np.isnan(rows[:, :9]).any(axis=1)).sum()
    assert dropped.values_filled == 0


def test_a_long_outage_is_held_against_no_tag():
    rows = TRAINING.copy()
    rows[400:1600] = np.nan
    summary = train(rows).baseline.summary
    assert (summary.rows_used, summary.set_aside) == (800, {})


def test_training_leaves_its_input_alone_and_repeats_itself():
    rows = with_gaps(TRAINING, 0.1)
    rows.flags.writeable = False
    first, again = train(rows), train(np.asfortranarray(rows))
    assert again.limits == pytest.approx(first.limits)
    assert again.baseline.summary.fingerprint == first.baseline.summary.fingerprint
    assert train(biased(rows, 0, 1, 5, 6)).baseline.summary.fingerprint != first.baseline.summary.fingerprint


def test_only_running_rows_are_learned_and_the_condition_is_stored():
    rows = np.column_stack([TRAINING, np.ones(2000)])
    rows[500:800] = 0
    baseline = train(rows, period=60, running="t10 == 1", settle="10m").baseline
    assert baseline.summary.rows_left_out == {"stopped or settling": 310}
    assert (baseline.running.tags, baseline.running.settle) == (["T10"], 10)
    assert baseline.detector.means == pytest.approx(np.delete(TRAINING, range(500, 810), 0).mean(axis=0))


def test_rows_across_a_gap_in_time_are_not_neighbours():
    rows = process(20_000, memory=0.99)
    kept = np.flatnonzero(np.arange(20_000) % 400 < 50)
    timed, untimed = (monitor.train(rows[kept], names(rows), times) for times in (1.7e9 + kept, None))
    assert timed.limits["q"] < 0.9 * untimed.limits["q"]


def test_holds_are_measured_for_each_tag():
    rows = TRAINING.copy()
    rows[:, 1] = np.repeat(rows[::5, 1], 5)
    assert list(train(rows).baseline.longest_holds[:3]) == [1, 5, 1]


def test_an_unsteady_clock_is_explained():
    times = 1.7e9 + np.cumsum(np.random.default_rng(0).exponential(60, 2000))
    baseline = monitor.train(TRAINING, names(TRAINING), times).baseline
    assert baseline.period is baseline.summary.alarms_per_day is None
    assert any("no steady clock" in note for note in baseline.summary.notes)


def test_short_data_is_called_short():
    assert train(TRAINING[:200]).baseline.summary.too_short
    assert not train(process(10_000)).baseline.summary.too_short


def test_the_held_out_scores_come_back_and_long_data_is_never_copied():
    rows = np.asfortranarray(process(400_000, 50))
    tracemalloc.start()
    baseline, held_out, _ = fit(Table(names(rows), rows), Settings(), 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes / 2
    assert baseline.summary.rows_used == 400_000
    assert held_out.rows[-1] > 390_000
    assert 0.005 < (held_out.statistics > baseline.detector.limits).any(axis=1).mean() <= 0.01


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "pls"}, "method cannot be 'pls'"),
        ({"limits": "tight"}, "calibrated or textbook"),
        ({"gaps": "hold"}, "fill or drop"),
        ({"confidence": 99}, "such as 0.99"),
        ({"confidence": float("nan")}, "such as 0.99"),
        ({"components": 11}, "only 10 independent"),
        ({"exclude": "T99"}, "no tag T99"),
        ({"exclude": names(TRAINING)}, "no tag is left"),
        ({"running": "T0 > 1e6"}, "2000 were left out as stopped"),
        ({"running": "T0 is on"}, "not a comparison"),
        ({"settle": "5m"}, "also give running"),
        ({"running": "T0 > -99", "settle": "5m"}, "no steady clock"),
    ],
)
def test_a_bad_option_names_its_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        train(TRAINING, **options)
