import os

import numpy as np

from testbed import plant


def test_no_sample_waits_for_compiled_code_after_a_start_or_a_reload(daemon, tmp_path):
    plant.trained("classic").save(tmp_path / "classic.model")
    units = {"reactor": {"model": str(tmp_path / "classic.model"), "hand_over_after": "1h"}}
    # numba prints a line for each function that it loads or compiles.
    printed = tmp_path / "numba.log"
    rows = plant.shift((60, {}), (10, {"FI102": np.nan}), (120, plant.FAULT), (30, {"LI102": 30}), (60, {}))
    with printed.open("wb") as file:
        env = os.environ | {"NUMBA_DEBUG_CACHE": "1", "PYTHONUNBUFFERED": "1"}
        live = daemon(units=units).start(stdout=file, env=env)

    def loads_nothing_more(first):
        loaded = printed.read_text()
        live.feed(rows.round(2)[:40], first)
        live.feed(rows[40:], first + 40)
        assert printed.read_text() == loaded
        return loaded

    at_start = loads_nothing_more(0)
    assert ("drift", "raised") in live.story()
    units["reactor"]["model"] = "reactor.model"
    assert live.reload()
    assert len(loads_nothing_more(len(rows))) > len(at_start) > 0
    live.stop()
    with printed.open("wb") as file:
        live.start(stdout=file, env=env)
    loads_nothing_more(2 * len(rows))
