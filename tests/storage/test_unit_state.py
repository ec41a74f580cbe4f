import msgspec
import numpy as np
import pytest

from monitor import codec
from monitor.storage.unit_state import decode_state
from testbed.support import ROOT

unpack = msgspec.msgpack.decode
STORED = unpack(unpack((ROOT / "tests/stored/v1/checkpoint.msgpack").read_bytes())["body"])["state"]


def test_a_state_of_version_1_keeps_what_each_watcher_remembered():
    old, engine = unpack(STORED)["engine"], decode_state(STORED).engine
    assert engine.scorer.condition.timer.active
    assert engine.scorer.condition.standing.first_tags == old["scorer"]["culprits"]
    timer = engine.scorer.condition.timer
    assert timer.first_onset + timer.seconds == old["scorer"]["last_time"]
    assert engine.feed.thinning.last_kept == old["pace"]["last_kept"]
    assert engine.watchers.sampling.window == old["pace"]["window"] != []
    assert engine.watchers.model_stale.rows == old["ageing"]["rows"] == 35
    np.testing.assert_array_equal(engine.watchers.sensor.last, np.frombuffer(old["sensors"]["last"][2]))


@pytest.mark.parametrize(("period", "times"), [(None, (60.0, 120.0)), (60.0, (-np.inf, -np.inf))])
def test_a_state_of_version_1_keeps_how_long_its_model_has_been_off(period, times):
    plain = unpack(STORED)
    plain["engine"]["identity"] = repr(("a model", period, None))
    plain["engine"]["ageing"]["latch"] |= {"active": False, "run": 4}
    plain["position"]["time_before"], plain["position"]["time"] = times
    assert decode_state(codec.encode(plain)).engine.watchers.model_stale.seconds_off == 435 * 60


def test_a_damaged_state_of_version_1_is_refused():
    plain = unpack(STORED)
    del plain["engine"]["pace"]
    with pytest.raises(msgspec.DecodeError, match="pace"):
        decode_state(codec.encode(plain))
