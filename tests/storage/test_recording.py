import os
import time

import numpy as np
import polars as pl
import pytest

from monitor.demo.reactor import TAGS
from monitor.storage.recorded import Layout, RecordedBlock
from monitor.storage.recording import Recording, prune
from monitor.tables import read_table
from testbed import plant
from testbed.support import pcamon

ROWS = plant.shift((150, {}))


def test_retention_bounds_size_and_age_and_spares_other_files(tmp_path):
    recording = Recording(tmp_path, keep=3600, max_bytes=100_000)
    (tmp_path / "notes.parquet").write_text("someone's own")
    for first in range(0, 3000, len(ROWS)):
        quiet = np.zeros(len(ROWS), bool)
        recording.add(RecordedBlock.of(Layout(TAGS), plant.times(len(ROWS), first), ROWS, quiet, quiet))
        prune([tmp_path], 3600, 100_000)
    files = sorted(tmp_path.glob("samples-*"))
    assert 50_000 < sum(file.stat().st_size for file in files) <= 100_000
    assert read_table(files).times[-1] == plant.times(3000)[-1]
    for file in (tmp_path / "notes.parquet", *files[:-1]):
        os.utime(file, (time.time() - 4000,) * 2)
    prune([tmp_path], 3600, 100_000)
    assert sorted(tmp_path.iterdir()) == [tmp_path / "notes.parquet", files[-1]]


@pytest.mark.parametrize(("version", "words"), [("99", "format 99, newer than the 2"), ("x", "damaged")])
def test_a_recording_of_an_unknown_format_is_refused_by_name(tmp_path, version, words):
    folder, model = tmp_path / "reactor [1]", tmp_path / "reactor.model"
    quiet = np.zeros(len(ROWS), bool)
    block = RecordedBlock.of(Layout(TAGS), plant.times(len(ROWS)), ROWS, quiet, quiet)
    Recording(folder, keep=3600, max_bytes=1e6).add(block)
    pcamon("train", folder, "-o", model)
    (file,) = folder.iterdir()
    pl.read_parquet(file.read_bytes()).write_parquet(file, metadata={"pcamon_recording": version})
    for command in (("train", folder, "-o", tmp_path / "new.model"), ("score", model, file)):
        error = pcamon(*command, status=2).stderr
        assert words in error
        assert file.name in error


@pytest.mark.parametrize("odd", [["time"], ["Time", "time_"], ["^T.*$", "*"], ["tag", "value", "date"]])
def test_a_tag_of_any_name_reads_back(tmp_path, odd):
    tags, quiet = odd + TAGS[len(odd) :], np.zeros(len(ROWS), bool)
    recording = Recording(tmp_path, keep=3600, max_bytes=1e7)
    for first in (0, len(ROWS)):
        recording.add(RecordedBlock.of(Layout(tags), plant.times(len(ROWS), first), ROWS, quiet, quiet))
    table = read_table(list(tmp_path.iterdir()))
    np.testing.assert_array_equal(table.arranged(tags), np.tile(ROWS, (2, 1)))
    np.testing.assert_array_equal(table.times, plant.times(2 * len(ROWS)))


def test_a_tag_with_the_name_of_a_flag_is_kept_beside_it(tmp_path):
    tags, alarm = ["pcamon_alarm", *TAGS[1:]], np.ones(len(ROWS), bool)
    Recording(tmp_path, 3600, 1e7).add(
        RecordedBlock.of(Layout(tags), plant.times(len(ROWS)), ROWS, alarm, ~alarm)
    )
    read = read_table(list(tmp_path.iterdir())).arranged(["pcamon_alarm_", "pcamon_alarm"])
    np.testing.assert_array_equal(read, np.column_stack([ROWS[:, 0], alarm]))
