"""The reactor's rows as a gateway would report them."""

import numpy as np

from monitor.demo.reactor import TAGS
from monitor.records import ABSENT
from testbed import plant


def changes_of(rows, seed=0, period=plant.PERIOD, share=0.85):
    """(time, tag, value), oldest first. Each falls in the period before its row, and some are left out."""
    random = np.random.default_rng(seed)
    return sorted(
        (round(plant.START + period * (number - 0.9 * random.random()), 3), tag, value)
        for number, row in enumerate(rows)
        for tag, value in zip(TAGS, row.tolist(), strict=True)
        if number == 0 or random.random() < share
    )


def write_long(path, changes):
    lines = [f"{np.datetime64(round(1000 * time), 'ms')}Z,{tag},{value!r}" for time, tag, value in changes]
    path.write_text("\n".join(["time,tag,value", *lines]).replace(",nan", ",Bad"))
    return path


def send(driver, changes, begins=None):
    """As one batch of one-tag messages."""
    rows = np.full((len(changes), len(TAGS)), ABSENT)
    for row, (_, tag, value) in zip(rows, changes, strict=True):
        row[TAGS.index(tag)] = value
    return driver.feed(rows, [time for time, _, _ in changes], np.full(len(rows), np.nan), begins)


def scored(driver, field):
    return np.concatenate([getattr(piece, field) for piece in driver.blocks])
