import pytest

from monitor.demo.reactor import TAGS
from testbed import plant
from testbed.driver import Driver


@pytest.mark.parametrize("reading", [3.4e38, 99999])
def test_one_wild_reading_does_not_age_the_model(reading):
    rows = plant.shift((5000, {}))
    rows[100, TAGS.index("AI101")] = reading
    driver = Driver(stale_after=500 * plant.PERIOD)
    assert ("model_stale", "raised") not in driver.feed(rows)


def test_the_count_goes_on_across_a_restart(daemon):
    live = daemon(units={"reactor": {"model": "reactor.model", "stale_after": "10h"}}).start()
    rows = plant.shift((800, plant.FAULT))
    live.feed(rows[:450])
    assert ("model_stale", "raised") not in live.story()
    live.stop()
    live.start().feed(rows[450:], 450)
    assert ("model_stale", "raised") in live.story()
