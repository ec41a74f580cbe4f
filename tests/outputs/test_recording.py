"""Recorded samples."""

import numpy as np

from monitor.demo.reactor import TAGS
from monitor.tables import read_table
from testbed import plant
from testbed.support import eventually

ROWS = plant.shift((100, {}), (40, plant.FAULT), (10, {"FI103": np.nan, **plant.FAULT}))


def recorder(daemon, **keys):
    live = daemon()
    live.config["outputs"].append({"kind": "recording", "folder": "recordings", **keys})
    return live


def recorded(live):
    return sorted((live.folder / "recordings/reactor").glob("*.parquet"))


def test_a_recording_reads_back_as_the_samples_and_their_alarm(daemon):
    live = recorder(daemon, write_every="100ms").start()
    live.feed(ROWS[:70])
    eventually(lambda: recorded(live))
    live.feed(ROWS[70:], 70)
    assert live.stop() == 0
    (file,) = recorded(live)
    table = read_table([file])
    np.testing.assert_array_equal(table.arranged(TAGS), ROWS)
    np.testing.assert_array_equal(table.times, plant.times(len(ROWS)))
    np.testing.assert_array_equal(table.arranged(["pcamon_alarm"])[:, 0], plant.trained().score(ROWS).alarm)


def test_rows_wait_while_the_folder_cannot_be_written_and_scoring_goes_on(daemon):
    live = recorder(daemon, write_every="100ms")
    (live.folder / "recordings").write_text("in the way")
    live.start().feed(ROWS[:70])
    eventually(lambda: live.metric("pcamon_output_healthy", output="recording recordings") == 0)
    assert "cannot record" in live.log
    live.feed(ROWS[70:], 70)
    (live.folder / "recordings").unlink()
    live.stop()
    assert len(read_table(recorded(live)).values) == len(ROWS)


def test_a_history_that_cannot_be_written_is_reported_and_still_gives_trends(daemon):
    live = daemon(history={"folder": "blocked", "write_every": "100ms"})
    (live.folder / "blocked").write_text("in the way")
    live.start().feed(ROWS)
    eventually(lambda: live.metric("pcamon_output_healthy", output="history") == 0)
    assert live.api.trend("reactor")["samples"] == len(ROWS)
    (live.folder / "blocked").unlink()
    eventually(lambda: live.metric("pcamon_output_healthy") is None)
    assert len(read_table([live.folder / "blocked/reactor"]).values) == len(ROWS)
