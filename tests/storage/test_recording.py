import os
import shutil
import time

import numpy as np
import polars as pl
import pytest

from monitor.demo.reactor import TAGS
from monitor.engine.scorer import Scorer, ScorerState
from monitor.engine.spec import UnitSpec
from monitor.storage.recorded import TAIL, Chunk, Layout, RecordedBlock, joined
from monitor.storage.recording import Recording, prune
from monitor.tables import read_table
from testbed import plant
from testbed.support import ROOT, pcamon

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


def chunk(first, count=10):
    spec = UnitSpec.of(plant.trained().baseline, model_id="0a1b2c3d")
    rows = Chunk(Layout(spec.tags, spec.baseline.detector.statistics, spec.model_id))
    for scored in Scorer(spec, ScorerState()).score(ROWS[:count], plant.times(count, first)):
        rows.add(scored)
    return rows


def times_in(folder):
    return joined(list(Recording(folder).blocks(-np.inf, np.inf))).times.tolist()


def test_restarts_and_a_torn_tail_leave_one_file_and_lose_only_the_torn_rows(tmp_path):
    for first in range(0, 50, 10):
        restarted = Recording(tmp_path, 3600, 1e9)
        restarted.append([chunk(first, 5)], seal=False)
        restarted.append([chunk(first + 5, 5)], seal=False)
        with (tmp_path / TAIL).open("ab") as tail:
            tail.write(b"\xff\0\0\0 half a chunk")
    assert len(list(tmp_path.glob("*.parquet"))) == 1
    assert times_in(tmp_path) == read_table([tmp_path]).times.tolist() == plant.times(50).tolist()


def test_a_file_of_format_1_and_a_damaged_one_do_not_stop_a_recording(tmp_path):
    shutil.copy(
        ROOT / "tests/stored/v1/recording.parquet", tmp_path / "samples-20200101T000000000000Z.parquet"
    )
    old = read_table([tmp_path]).times.tolist()
    (tmp_path / "samples-20200102T000000000000Z.parquet").write_bytes(b"PAR1 and no more")
    Recording(tmp_path).append([chunk(1000)], seal=True)
    assert times_in(tmp_path) == sorted([*old, *plant.times(10, 1000)])


def test_one_bound_holds_for_many_units_and_the_oldest_rows_go_first(tmp_path):
    for first in range(0, 900, 150):
        for unit in "ab":
            Recording(tmp_path / unit, 3600, 200_000).append([chunk(first, 150)], seal=False)
    prune(tmp_path.iterdir(), 3600, 150_000)
    assert 100_000 < sum(file.stat().st_size for file in tmp_path.glob("*/*")) <= 150_000
    for unit in "ab":
        kept = times_in(tmp_path / unit)
        assert kept == plant.times(900)[-len(kept) :].tolist()
