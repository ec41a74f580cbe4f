import os
import time

import numpy as np
import polars as pl
import pytest

from monitor.demo.reactor import TAGS
from monitor.storage.recording import RecordedBlock, Recording
from monitor.tables import read_table
from testbed import plant
from testbed.support import pcamon

ROWS = plant.shift((150, {}))


def test_retention_bounds_size_and_age_and_spares_other_files(tmp_path):
    recording = Recording(tmp_path, keep=3600, max_bytes=100_000)
    (tmp_path / "notes.parquet").write_text("someone's own")
    for first in range(0, 3000, len(ROWS)):
        quiet = np.zeros(len(ROWS), bool)
        recording.add(RecordedBlock(TAGS, plant.times(len(ROWS), first), ROWS, quiet, quiet))
        recording.prune()
    files = sorted(tmp_path.glob("samples-*"))
    assert 50_000 < sum(file.stat().st_size for file in files) <= 100_000
    assert read_table(files).times[-1] == plant.times(3000)[-1]
    for file in (tmp_path / "notes.parquet", *files[:-1]):
        os.utime(file, (time.time() - 4000,) * 2)
    recording.prune()
    assert sorted(tmp_path.iterdir()) == [tmp_path / "notes.parquet", files[-1]]


@pytest.mark.parametrize(("version", "words"), [("99", "format 99, newer than the 1"), ("x", "damaged")])
def test_a_recording_of_an_unknown_format_is_refused_by_name(tmp_path, version, words):
    folder, model = tmp_path / "reactor [1]", tmp_path / "reactor.model"
    quiet = np.zeros(len(ROWS), bool)
    block = RecordedBlock(TAGS, plant.times(len(ROWS)), ROWS, quiet, quiet)
    Recording(folder, keep=3600, max_bytes=1e6).add(block)
    pcamon("train", folder, "-o", model)
    (file,) = folder.iterdir()
    pl.read_parquet(file.read_bytes()).write_parquet(file, metadata={"pcamon_recording": version})
    for command in (("train", folder, "-o", tmp_path / "new.model"), ("score", model, file)):
        error = pcamon(*command, status=2).stderr
        assert words in error
        assert file.name in error
