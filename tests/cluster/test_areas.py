import signal

from monitor.cluster.shard import Shard
from monitor.demo.reactor import TAGS
from testbed import plant
from testbed.support import eventually, pcamon

# By their own names, these would be of two shards.
PAIR = [next(name for name in "abcdefgh" if Shard(number, 2).owns(name)) for number in range(2)]
OWNER = Shard(0, 2).owner_of("north").number


def test_one_worker_has_a_whole_area_and_any_acknowledges_its_incident(make_fleet, tmp_path):
    fleet = make_fleet(PAIR)
    units = {name: {"area": "north", "tags": list(TAGS)} for name in PAIR}
    owner = fleet.start(f"{OWNER}/2", units=units)
    file = plant.write(tmp_path / "upset.csv", plant.shift((20, {}), (10, plant.FAULT)))
    pcamon("replay", file, "--config", owner.path)
    fleet.story(2)
    (incident,) = owner.api.incidents()
    assert {each.unit for each in incident.units} == set(PAIR)

    # It must not take the unit that its name would give it for one that was removed.
    other = fleet.start(f"{1 - OWNER}/2", units=units)
    other.api.acknowledge_incident(incident.id, "ann")
    assert sorted(event for *_, event in fleet.story(4)) == ["acknowledged"] * 2 + ["raised"] * 2
    owner.stop(signal.SIGKILL)
    successor = fleet.start(f"{OWNER}/2", units=units)
    assert [(it.id, it.state) for it in eventually(successor.api.incidents)] == [
        (incident.id, "acknowledged")
    ]
    assert other.api.incidents() == []

    successor.config["units"] = {}
    assert not successor.reload()
    assert "another worker" in successor.log
