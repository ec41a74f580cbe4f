"""Made-up files after the layouts of loggers, historians and spectrometers. The answers are model-written."""

import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from monitor.cli.convert import command
from monitor.errors import TableError
from testbed.support import pcamon_json

CASES = Path(__file__).with_name("awkward")
# These leave a doubt, so the reader asks, and then has this answer.
ANSWERS = {"other-epoch": ("year 2092", ["--time-format", "seconds since 1904-01-01"])}


@pytest.mark.parametrize("name", sorted(case.parent.name for case in CASES.glob("*/expected.csv")))
def test_the_file_gives_its_answer(name, monkeypatch, tmp_path):
    monkeypatch.chdir(CASES / name)
    arguments = [*shlex.split(Path("cmd.txt").read_text())[2:], "-o", str(tmp_path / "out.csv")]
    if name in ANSWERS:
        cause, answer = ANSWERS[name]
        with pytest.raises(TableError, match=f"{cause}.*{answer[0]}"):
            CliRunner().invoke(command, arguments, catch_exceptions=False)
        arguments += answer
    CliRunner().invoke(command, arguments, catch_exceptions=False)
    assert (tmp_path / "out.csv").read_text() == Path("expected.csv").read_text()


def test_a_grade_in_text_tells_the_modes(tmp_path):
    model = pcamon_json(
        "train", CASES / "text-mode-tag/input.csv", "--mode-tag", "Grade", "-o", tmp_path / "m"
    )
    assert sorted(mode["name"] for mode in model["modes"]) == ["HD50", "LL20"]
