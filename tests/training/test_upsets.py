import numpy as np
import pytest

import monitor
from monitor.demo.reactor import TAGS, Reactor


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
