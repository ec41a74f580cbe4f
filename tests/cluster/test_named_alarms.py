"""Naming an alarm through workers, which share one library."""

import signal

import pytest

from monitor.errors import InputError
from monitor.storage.fault_library import read_library
from testbed.fleet import UNIT_DEFAULTS, wait_until_scored
from testbed.known_faults import HIGH, rows
from testbed.support import eventually, pcamon
from tests.cluster.test_workers import PAIR


def test_any_worker_passes_a_name_on_and_it_outlasts_the_owner(make_fleet, tmp_path):
    fleet, unit, library = make_fleet(PAIR), PAIR[1], tmp_path / "known"
    shared = {
        "unit_defaults": UNIT_DEFAULTS | {"faults": str(library)},
        "history": {"folder": str(tmp_path / "history")},
    }
    asked, owner = (fleet.start(f"{number}/2", **shared) for number in range(2))
    with pytest.raises(InputError, match="has had no process alarm"):
        asked.api.acknowledge(unit, "process", "ann", fault=HIGH)
    values = rows(HIGH, 140, 10, normal_rows=30)
    fleet.send(values[:45], unit=unit)
    wait_until_scored(owner, 44)
    pcamon("alarms", "ack", unit, "--fault", HIGH, "--note", "Call Ann", "--url", asked.url)

    def notices():
        return [it["event"] for it in fleet.client.events() if it["alarm"] == "faults"]

    assert eventually(notices) == ["waiting"]
    owner.stop(signal.SIGKILL)
    fleet.send(values[45:], 45, unit)
    fleet.start("1/2", **shared)
    eventually(lambda: len(notices()) == 2)
    assert notices() == ["waiting", "kept"]
    assert len(read_library(library).get(HIGH).episodes[0].values) >= 120

    eventually(lambda: "known: 1" in asked.log)
    fleet.send(rows(HIGH, 40, 20, normal_rows=30), unit=PAIR[0])
    wait_until_scored(asked, 69)
    (alarm,) = (it for it in asked.api.alarms() if it.alarm == "process")
    assert (alarm.fault, alarm.fault_note) == (HIGH, "Call Ann")
