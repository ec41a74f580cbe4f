"""The protocols and targets of batch monitoring on the public data sets, as docs/batches.md has them."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

import monitor
from monitor.batch.quality import fit_quality
from monitor.batch.splitting import batch_rows, name_of, texts_of
from monitor.engine.backtest import backtest
from monitor.tables import ReadOptions, read_table
from testbed.support import DATA

FOLDS = 5


class DataSet(NamedTuple):
    file: str
    phase: str | None = None
    faulty: tuple[str, ...] = ()


SETS = {
    "Etch": DataSet("etch/normal.csv", "Step_Number"),
    "SBR": DataSet("sbr/batches.csv", faulty=("34", "37")),
    "Nylon": DataSet("nylon/batches.csv", "Tag01", ("53", "54")),
    "Dryer": DataSet("dryer/batches.csv"),
}
# For each figure: the least and the most that the default may score.
TARGETS = {
    "Good batches that alarm, pooled %": (None, 5),
    "Etch, false of 107": (None, 6),
    "SBR, false of 51": (None, None),
    "Nylon, false of 55": (None, None),
    "Dryer, false of 71": (None, None),
    "Etch, faulty wafers of 21": (18, None),
    "Etch, sample of the alarm, median": (None, 25),
    "SBR 34, sample of the alarm": (100, 112),
    "SBR 37, sample of the alarm": (None, 30),
    "Nylon 53 and 54, overlong": (2, None),
    "Dryer, biases that alarm %": (None, None),
    "SBR branching, Q²": (0.9, None),
    "SBR branching, Q² at half": (0.55, None),
}


def meets_target(figure, value):
    least, most = TARGETS[figure]
    return (least is None or value >= least) and (most is None or value <= most)


@cache
def table(file):
    return read_table([DATA / "batches" / file], ReadOptions().with_text("batch"))


def batches(file):
    """A table for each batch, by its name."""
    whole = table(file)
    codes, texts = whole.arranged(["batch"])[:, 0], texts_of(whole, "batch")
    return {
        name_of(codes[rows[0]], texts): replace(whole, values=whole.values[rows], labels=None)
        for rows in batch_rows(codes)
    }


def good(name):
    return [batch for key, batch in batches(SETS[name].file).items() if key not in SETS[name].faulty]


def stacked(tables):
    return replace(tables[0], values=np.concatenate([each.values for each in tables]))


class Pcamon:
    """A peer has the same three methods."""

    def __init__(self, tables, phase):
        self.model = monitor.train(stacked(tables), batch="batch", phase=phase)

    def alarm(self, batch):
        """For each row."""
        return self.model.score(batch).alarm

    def is_overlong(self, batch):
        events = backtest(self.model.baseline, self.model.id, batch).events
        return any(event.active and "overlong" in event.message for event in events)


def first_alarm(judge, batch):
    """Counted from 1."""
    alarm = judge.alarm(batch)
    return int(alarm.argmax()) + 1 if alarm.any() else np.inf


def folds(name, kind):
    """Each good batch, with a monitor that was trained on the other folds."""
    tables = good(name)
    for fold in range(FOLDS):
        judge = kind([it for at, it in enumerate(tables) if at % FOLDS != fold], SETS[name].phase)
        yield from ((judge, batch) for batch in tables[fold::FOLDS])


def false_batches(kind):
    alarms = {name: [judge.alarm(batch).any() for judge, batch in folds(name, kind)] for name in SETS}
    figures = {f"{name}, false of {len(own)}": sum(own) for name, own in alarms.items()}
    return figures | {"Good batches that alarm, pooled %": 100 * np.concatenate(list(alarms.values())).mean()}


def etch(kind):
    judge = kind(good("Etch"), SETS["Etch"].phase)
    firsts = np.array([first_alarm(judge, batch) for batch in batches("etch/faulty.csv").values()])
    caught = firsts[np.isfinite(firsts)]
    return {"Etch, faulty wafers of 21": len(caught), "Etch, sample of the alarm, median": np.median(caught)}


def sbr(kind):
    judge, all_batches = kind(good("SBR"), None), batches(SETS["SBR"].file)
    return {
        f"SBR {it}, sample of the alarm": first_alarm(judge, all_batches[it]) for it in SETS["SBR"].faulty
    }


def nylon(kind):
    file, phase, faulty = SETS["Nylon"]
    judge = kind(good("Nylon"), phase)
    return {"Nylon 53 and 54, overlong": sum(judge.is_overlong(batches(file)[it]) for it in faulty)}


def dryer_biases(kind):
    """From a third of the way on, a measured tag reads off by its standard deviation over all rows."""
    whole = table(SETS["Dryer"].file)
    tags = [tag for tag in whole.tags if tag not in ("batch", "ClockTime") and not tag.endswith("SP")]
    caught = []
    for number, (judge, batch) in enumerate(folds("Dryer", kind)):
        if not judge.alarm(batch).any():
            values, column = batch.values.copy(), whole.tags.index(tags[number % len(tags)])
            values[len(values) // 3 :, column] += whole.values[:, column].std()
            caught.append(judge.alarm(replace(batch, values=values)).any())
    return {"Dryer, biases that alarm %": 100 * np.mean(caught)}


def branching():
    qualities, whole = table("sbr/quality.csv"), table(SETS["SBR"].file)
    model = fit_quality(whole, qualities, ["Branching"], "batch", None).model
    half = np.flatnonzero(model.shares <= 0.5)[-1]
    return {"SBR branching, Q²": model.q2[-1, 0], "SBR branching, Q² at half": model.q2[half, 0]}


PROTOCOLS = [false_batches, etch, sbr, nylon, dryer_biases]
