import csv
import os
import pty
import subprocess

import numpy as np
from numpy.testing import assert_array_equal

from monitor.tables import read_table, write_csv
from testbed.support import PCAMON, pcamon


def test_cells_of_each_kind(tmp_path):
    columns = {"a": np.array([-1.5, np.nan]), "b": [None, np.nan], "on": np.array([True, False])}
    columns |= {"word": np.array(["", 'a "b", c']), "tag": np.array([None, "温度"], object)}
    write_csv(columns, tmp_path / "out.csv", np.array([1773439200, 1773439200.25]))
    assert (tmp_path / "out.csv").read_text("utf-8").splitlines() == [
        "time,a,b,on,word,tag",
        "2026-03-13T22:00:00Z,-1.5,,1,,",
        '2026-03-13T22:00:00.250Z,,,0,"a ""b"", c",温度',
    ]


def test_text_stays_text_and_reads_back(tmp_path):
    names = ["=1+1", "+A1", "-FI101", "@SUM(A1)", "'=quoted", "'plain", "a,b", "time"]
    values = np.random.default_rng(0).normal(size=(len(names), len(names)))
    path = tmp_path / "out.csv"
    write_csv({**dict(zip(names, values.T, strict=True)), "suspect": names}, path, 1.7e9 + np.arange(8))
    with path.open() as file:
        rows = list(csv.reader(file))
    assert not [cell for cell in rows[0] + [row[-1] for row in rows] if cell[0] in "=+-@"]
    table = read_table([path])
    assert table.tags == names
    assert_array_equal(table.values, values)


def test_a_closed_pipe_is_no_error(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n" + "1.5,2.5\n" * 100_000)
    with subprocess.Popen([*PCAMON, "convert", tmp_path / "a.csv"], stdout=-1, stderr=-1) as process:
        assert process.stdout.readline() == b"a,b\n"
        process.stdout.close()
        assert process.stderr.read() == b"100,000 rows of 2 tags.\n"
    assert process.returncode == 0


def test_convert_tells_what_it_did_and_spares_its_input(tmp_path):
    source = tmp_path / "a.csv"
    source.write_text("Zeit;a;Schicht\n01/02/2026 01:00;1,5;früh\n01/02/2026 01:01;Bad;spät\n", "utf-8")
    options = ["--day-first", "--timezone", "Europe/Berlin"]
    told = pcamon("convert", source, "-o", tmp_path / "out.csv", *options).stderr
    assert (tmp_path / "out.csv").read_text() == "time,a\n2026-02-01T00:00:00Z,1.5\n2026-02-01T00:01:00Z,\n"
    assert "1 status word" in told
    assert "Set aside Schicht" in told
    assert "is an input" in pcamon("convert", source, "-o", source, *options, status=2).stderr


def test_a_terminal_sees_progress(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n1,2\n")
    screen, terminal = pty.openpty()
    done = subprocess.run(
        [*PCAMON, "convert", tmp_path / "a.csv"],
        stdout=-1,
        stderr=terminal,
        env={**os.environ, "TERM": "xterm"},
    )
    shown = os.read(screen, 10_000)
    os.close(screen)
    os.close(terminal)
    assert b"Reading" in shown
    assert done.stdout == b"a,b\n1.0,2.0\n"


def test_convert_does_not_write_over_a_file_of_its_input_folder(tmp_path):
    (path := tmp_path / "march.csv").write_text("a;b\n1,5;Bad\n2,5;3\n")
    assert "is an input" in pcamon("convert", tmp_path, "-o", path, status=2).stderr
    assert "Bad" in path.read_text()
