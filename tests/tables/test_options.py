"""Options that describe a layout, for all the files or for one."""

import pytest

from monitor.errors import InputError, TableError
from testbed.support import pcamon

PROCESS = "time,flow\n2026-03-13 22:00,1\n2026-03-13 23:00,2\n"
LAB = "Reported,Sampled,SO2\n2026-03-13 22:45,2026-03-13 22:00,7\n2026-03-13 23:50,2026-03-13 23:00,8\n"
JOINED = "time,flow,SO2\n2026-03-13T22:00:00Z,1.0,7.0\n2026-03-13T23:00:00Z,2.0,8.0\n"


@pytest.fixture
def files(tmp_path):
    (tmp_path / "flows.csv").write_text(PROCESS)
    (tmp_path / "lab.csv").write_text(LAB)
    return tmp_path / "flows.csv", tmp_path / "lab.csv"


def test_of_two_times_the_user_says_which_is_meant(files):
    message = pcamon("convert", *files, status=2).stderr
    assert all(word in message for word in ("lab.csv", "Reported", "Sampled", "--time-column"))
    for choice in ("sampled", "lab.csv=Sampled", f"{files[1]}=column2"):
        assert pcamon("convert", *files, "--time-column", choice).stdout == JOINED
    assert pcamon("convert", files[0].parent, "--time-column", "lab.csv=Sampled").stdout == JOINED


def test_a_column_that_is_not_there_is_refused(files):
    assert (
        "has no column 'time'" in pcamon("convert", *files, "--time-column", "lab.csv=time", status=2).stderr
    )
    with_a_slip = ["--time-column", "lab.csv=Sampled", "--time-column", "tiem"]
    assert "has a column 'tiem'" in pcamon("convert", *files, *with_a_slip, status=2).stderr


def test_one_file_may_keep_local_time(read):
    own = {"file1.csv": {"timezone": "Europe/Berlin"}}
    table = read(PROCESS, "time,b\n2026-03-13 23:00,7\n2026-03-14 00:00,8\n", per_file=own)
    assert table.values.tolist() == [[1, 7], [2, 8]]
    with pytest.raises(TableError, match=r"options for file1\.csv"):
        read(PROCESS, per_file=own)
    with pytest.raises(InputError, match="period cannot be given"):
        read(PROCESS, per_file={"file0.csv": {"period": "1m"}})
