import numpy as np

from monitor.tables import write_csv
from testbed.support import pcamon_json
from testbed.synthetic import names, process


def test_every_command_sets_the_same_tags_aside_and_holds_an_outage_against_none(tmp_path):
    rows = process(1000)
    rows[:, 1], rows[100:, 2], rows[200:800] = 14.62, np.nan, np.nan
    write_csv(
        dict(zip(names(rows), rows.T, strict=True)), path := tmp_path / "data.csv", 1.7e9 + np.arange(1000)
    )
    for command in (["train", "-o", tmp_path / "model"], ["regress", "--target", "T0"], ["analyze"]):
        assert pcamon_json(*command, path, "--exclude", "t3")["set_aside"] == {
            "T1": "constant at 14.62",
            "T2": "90% of its values are missing",
            "T3": "excluded",
        }
