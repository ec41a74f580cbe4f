import numpy as np
import pytest

import monitor
from monitor.demo.reactor import TAGS, Reactor
from testbed import plant
from testbed.support import pcamon


@pytest.mark.parametrize("faulty_rows", [6, 12, 40, 60])
def test_data_cut_off_just_after_a_fault_began_gives_a_model_that_sees_that_fault(faulty_rows):
    reactor = Reactor(seed=0)
    normal = reactor.run(500)
    reactor.fouling = 0.1
    fouled = reactor.run(200)
    model = monitor.train(np.concatenate([normal, fouled[:faulty_rows]]), TAGS)
    assert model.baseline.summary.upsets[-1].last_row == 500 + faulty_rows
    assert model.score(fouled).alarm[30:].all()


@pytest.mark.parametrize("faulty_rows", [150, 600])
def test_a_long_fault_at_the_end_is_set_aside_and_told(faulty_rows):
    reactor = Reactor(seed=0)
    normal = reactor.run(5000 - faulty_rows)
    reactor.fouling = 0.1
    model = monitor.train(np.concatenate([normal, reactor.run(faulty_rows)]), TAGS)
    assert any("pass --new-normal" in note for note in model.baseline.summary.notes)
    assert model.score(reactor.run(300)).exceeded[10:].all()


def fouling(share):
    return lambda reactor, _: setattr(reactor, "fouling", share)


FAULTS = {
    "slight fouling": fouling(0.04),
    "growing fouling": lambda reactor, progress: setattr(reactor, "fouling", 0.15 * progress),
    "bias": lambda reactor, _: reactor.bias.update(TI104=0.5),
    "level": lambda reactor, _: reactor.bias.update(LI102=20),
}


def ending_in(fault, faulty_rows):
    """2,000 rows to train on, and 200 more of the fault."""
    reactor = Reactor(seed=3)
    rows = [reactor.run(2000 - faulty_rows)]
    for row in range(faulty_rows + 200):
        FAULTS[fault](reactor, min(row / faulty_rows, 1))
        rows.append(reactor.run(1))
    return np.split(np.concatenate(rows), [2000])


@pytest.mark.parametrize("faulty_rows", [60, 300, 800])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_of_any_kind_in_up_to_two_fifths_of_the_rows_is_not_learned(fault, faulty_rows):
    rows, later = ending_in(fault, faulty_rows)
    assert monitor.train(rows, TAGS).score(later).exceeded[10:].mean() > 0.95


def test_the_command_learns_a_long_change_only_as_the_new_normal(tmp_path):
    rows, later = ending_in("level", 800)
    data, model = plant.write(tmp_path / "data.csv", rows), tmp_path / "model"
    assert "pass --new-normal" in pcamon("train", data, "-o", model).stdout
    assert monitor.load_model(model).score(later).exceeded.all()
    assert "learned as the new normal" in pcamon("train", data, "-o", model, "--new-normal").stdout
    assert monitor.load_model(model).score(later).exceeded.mean() < 0.1


def test_a_change_no_larger_than_an_earlier_one_is_learned_and_told():
    rows = plant.shift((400, {}), (10, {"TI104": 0.45}), (1190, {}), (400, {"TI104": 0.42}))
    summary = monitor.train(rows, TAGS).baseline.summary
    assert summary.rows_used > 1900
    assert any("cannot tell whether that is a fault" in note for note in summary.notes)


def test_a_mode_that_comes_only_at_the_end_is_told():
    rows = plant.shift((1200, {}), (800, {"TI104": 5, "LI102": 20, "FI103": 90}))
    notes = monitor.train(rows, TAGS).baseline.summary.notes
    assert any("Mode 2 comes only once" in note and "cannot tell" in note for note in notes)


@pytest.mark.parametrize("seed", range(5))
def test_normal_data_has_no_final_change(seed):
    notes = monitor.train(Reactor(seed).run(1500), TAGS, method="classic").baseline.summary.notes
    assert not any("to its end" in note for note in notes)


def test_a_tag_that_had_not_shown_its_range_keeps_its_last_rows_and_is_told():
    rows = np.random.default_rng(0).standard_normal((600, 6))
    rows[:, 0] += np.interp(np.arange(600), [0, 300, 360, 600], [0, 6, 15, 15])
    summary = monitor.train(rows, TAGS[:6], method="classic", modes=1).baseline.summary
    assert summary.rows_used == 600
    assert any("cannot tell whether that is a fault" in note for note in summary.notes)
