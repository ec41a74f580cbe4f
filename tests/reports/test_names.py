import random

import pytest
from rich.cells import cell_len

from monitor.reports.names import short_names


@pytest.mark.parametrize(
    "pattern",
    [
        "Site.North.Area12.Reactor.Jacket.TI{}",
        "TI{}.Site.North.Area12.Reactor.Jacket",
        "Site.North.Area12.TI{}.Reactor.Jacket.Outlet.Temperature.PV",
        "一号常减压装置常压塔第{}层塔盘气相温度测量值实时数据",
    ],
)
def test_long_names_keep_what_tells_them_apart(pattern):
    numbers = [101, 102, 215, 340]
    for number, short in zip(numbers, short_names(list(map(pattern.format, numbers))), strict=True):
        assert str(number) in short
        assert cell_len(short) <= 24


def test_names_stay_as_different_as_they_were_and_short_ones_whole():
    draw = random.Random(0)
    for _ in range(200):
        names = ["".join(draw.choices("a温", [20, 1], k=draw.randint(1, 50))) for _ in range(12)]
        short = short_names(names, 16)
        assert len(set(short)) == len(set(names))
        assert all(cut == name for name, cut in zip(names, short, strict=True) if cell_len(name) <= 16)
