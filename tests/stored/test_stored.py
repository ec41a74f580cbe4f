"""What a release stored keeps opening. Never write these files again: give a new version a folder of its own.

All are of the simulated reactor. The journal, checkpoint and recording were left by a daemon that ran
`dynamic.model` on `samples.csv`, and whose alarm was then acknowledged.
"""

import csv
import io
import json
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from monitor.demo.reactor import TAGS
from monitor.tables import read_table
from testbed import plant
from testbed.nats_servers import Client, Servers
from testbed.support import eventually, pcamon

V1 = Path(__file__).parent / "v1"
LAST_ROWS = json.loads((V1 / "last_rows.json").read_text())
UNITS = {"reactor": {"model": str(V1 / "dynamic.model")}}
CALM = plant.shift((150, {}))


@pytest.mark.parametrize("name", LAST_ROWS)
def test_a_model_scores_as_it_did(name):
    *_, last = csv.DictReader(io.StringIO(pcamon("score", V1 / name, V1 / "samples.csv").stdout))
    for column, value in LAST_ROWS[name].items():
        # A migrated dynamic model forgets a fault's first row as a spike, which its `q` long remembered.
        assert float(last[column]) == pytest.approx(
            value, 0.005 if column == "q" and "shift" in last else None
        )


def test_a_recording_reads_as_its_samples():
    recorded, sent = read_table([V1 / "recording.parquet"]), read_table([V1 / "samples.csv"])
    np.testing.assert_array_equal(recorded.arranged(TAGS), sent.values)
    assert recorded.arranged(["pcamon_alarm"])[-1] == 1


def test_a_journal_gives_its_history_and_goes_on(daemon):
    live = daemon(units=UNITS, journal={"keep": "36500d"})
    (live.folder / "state").mkdir()
    shutil.copy(V1 / "journal.sqlite", live.folder / "state")
    assert [(alarm.state, alarm.by) for alarm in live.start().api.alarms()] == [("acknowledged", "shift A")]
    live.feed(CALM[:2], 35)
    live.stop()
    live.start().feed(CALM[2:], 37)
    assert live.story() == [("process", word) for word in ("raised", "acknowledged", "cleared")]
    raised = live.api.events()[0]
    assert live.api.events(start=raised.time, end=raised.time.timestamp() + 1, kinds=["process"]) == [raised]


def test_a_checkpoint_gives_its_alarm_and_goes_on(daemon, tmp_path):
    with closing(Servers(tmp_path / "nats")) as servers, closing(Client(servers.urls)) as client:
        bucket = client.ask(lambda: client.js.create_key_value(bucket="PCAMON_STATE"))
        client.ask(lambda: bucket.put("unit.reactor", (V1 / "checkpoint.msgpack").read_bytes()))
        live = daemon(units=UNITS, inputs=[{"kind": "nats", "url": servers.url}]).start()
        assert [(alarm.state, alarm.by) for alarm in live.api.alarms()] == [("acknowledged", "shift A")]
        client.publish([("reactor", plant.sample(row, number)) for number, row in enumerate(CALM, 35)])
        eventually(lambda: live.story()[-1:] == [("process", "cleared")])
        assert client.events()[-1]["id"] == 3
