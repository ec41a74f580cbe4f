"""What operators say of alarms decides what training again learns."""

import numpy as np

import monitor
from monitor.demo.reactor import Reactor
from monitor.tables import read_table
from testbed import plant
from testbed.support import eventually


def run(reactor, count, **bias):
    reactor.bias.update(bias)
    rows = reactor.run(count)
    reactor.bias.update(dict.fromkeys(bias, 0.0))
    return rows


def flags(folder, name):
    table = read_table([folder])
    return table.arranged([name])[:, 0] == 1 if name in table.tags else np.zeros(len(table.values), bool)


def test_an_alarm_marked_false_after_its_rows_were_written_is_learned_and_a_real_one_is_not(daemon):
    reactor, live = Reactor(seed=3), daemon(history={"write_every": "100ms"}).start()
    folder = live.folder / "state/history/reactor"
    live.feed(np.r_[run(reactor, 900), run(reactor, 80, TI104=1.5), run(reactor, 220)])
    live.stop()
    assert flags(folder, "pcamon_alarm")[920:980].all()
    live.start().api.acknowledge("reactor", "process", "shift A", verdict="false")
    live.feed(np.r_[run(reactor, 80, AI101=0.05), run(reactor, 220)], 1200)
    live.api.acknowledge("reactor", "process", "shift A", verdict="real")
    eventually(lambda: len(flags(folder, "pcamon_alarm")) == 1500)
    normal = flags(folder, "pcamon_normal")
    assert (normal[905:980].all(), normal[:850].any(), normal[1100:].any()) == (True, False, False)

    old, new = plant.trained(), monitor.train(folder, like=plant.trained())
    again = np.r_[run(reactor, 100), run(reactor, 80, TI104=1.5)]
    assert (old.score(again).alarm.any(), new.score(again).alarm.any()) == (True, False)
    assert new.score(np.r_[run(reactor, 100), run(reactor, 80, AI101=0.05)]).alarm[-1]
    assert monitor.train(plant.write(live.folder / "x.csv", run(reactor, 500)), like=new).tags == old.tags


def test_a_drift_is_left_out_until_it_is_accepted_and_again_if_that_is_undone(daemon):
    units = {"reactor": {"model": "reactor.model", "hand_over_after": "100m"}}
    reactor, live = Reactor(seed=4), daemon(units=units, history={"write_every": "100ms"}).start()
    folder = live.folder / "state/history/reactor"
    live.feed(np.r_[run(reactor, 600), run(reactor, 300, TI104=1.5)])
    eventually(lambda: folder.exists() and flags(folder, "pcamon_alarm")[620:].sum() == 280)
    live.api.accept("reactor", "engineer")
    live.feed(run(reactor, 100, TI104=1.5), 900)
    eventually(lambda: flags(folder, "pcamon_normal")[750:].sum() == 250)
    assert not monitor.train(folder, like=plant.trained()).score(run(reactor, 200, TI104=1.5)).alarm.any()
    live.api.accept("reactor", "engineer", undo=True)
    eventually(lambda: flags(folder, "pcamon_alarm")[620:].sum() == 380)


def test_a_false_alarm_is_still_learned_after_it_has_become_a_drift_unless_that_is_found_real(daemon):
    units = {"reactor": {"model": "reactor.model", "hand_over_after": "100m"}}
    reactor, live = Reactor(seed=4), daemon(units=units, history={"write_every": "100ms"}).start()
    folder = live.folder / "state/history/reactor"
    live.feed(np.r_[run(reactor, 600), run(reactor, 50, TI104=1.5)])
    live.api.acknowledge("reactor", "process", "shift A", verdict="false")
    live.feed(run(reactor, 250, TI104=1.5), 650)
    live.stop()
    assert flags(folder, "pcamon_normal")[605:695].all()
    assert flags(folder, "pcamon_alarm")[720:].sum() == 180
    live.start().api.acknowledge("reactor", "drift", "engineer", verdict="real")
    eventually(lambda: flags(folder, "pcamon_alarm")[605:].all())
