"""The protocols and targets of naming known faults on the public data sets, as docs/faults.md has them."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

import monitor
from monitor.alarms.events import UNKNOWN
from monitor.engine.backtest import backtest
from monitor.faults.examples import checked
from monitor.faults.library import FaultEpisode, Library
from monitor.faults.pattern import WINDOW
from monitor.faults.recogniser import Recogniser
from monitor.records import Table
from testbed.detection import FAULT_ROW, FAULTS, table, tep_run
from testbed.support import DATA

# The name is read this many samples after the alarm. In a fresh run the fault begins after the second.
JUDGED_AFTER, FRESH_FAULT_ROW = 20, 60

# For each figure: the least and the most that it may be.
TARGETS = {
    "Named right %": (90, None),
    "Misnamed %": (None, 2),
    "Episodes of 120 rows, named right %": (90, None),
    "Episodes of 120 rows, misnamed %": (None, 2),
    "Left out of the library, unknown %": (75, None),
    "One fault in the library, others unknown %": (95, None),
    "Changes of name in a run, most": (None, None),
    "Forced to choose, rows right %": (96, None),
    "SKAB valves, named right %": (None, None),
    "SKAB valves, misnamed %": (None, None),
    "SKAB other faults, unknown %": (None, None),
}


@cache
def tep_model():
    return monitor.train(table("tep/d00.csv"))


@cache
def tep_recogniser(rows=None):
    library = Library()
    for fault in FAULTS:
        run = table(f"tep_faults/d{fault:02}.csv")
        library.add(str(fault), FaultEpisode.of(_part(run, slice(rows))))
    return Recogniser.of(library, tep_model().baseline)


def fresh_runs(numbers):
    """Each with the name of its fault."""
    frame = pl.read_csv(DATA / "tep_faults" / "episodes.csv.gz", infer_schema_length=None)
    tags = tep_model().baseline.tags
    return [
        (str(fault), Table(tags, run.select(tags).to_numpy().astype(float)))
        for (fault, number), run in frame.group_by("fault", "run", maintain_order=True)
        if number in numbers
    ]


def name_given(model, recogniser, run, first):
    """What the backtest says `JUDGED_AFTER` samples after the first row in alarm from `first` on."""
    names = backtest(model.baseline, model.id, run, faults=recogniser).faults[first:]
    alarmed = np.flatnonzero(np.not_equal(names[:-JUDGED_AFTER], None))
    return (names[alarmed[0] + JUDGED_AFTER] if len(alarmed) else None) or UNKNOWN


def tep_named(numbers=(1, 2)):
    figures, runs = {}, fresh_runs(numbers)
    for rows, right, wrong in (
        (None, "Named right %", "Misnamed %"),
        (120, "Episodes of 120 rows, named right %", "Episodes of 120 rows, misnamed %"),
    ):
        said = [(fault, _tep_name(tep_recogniser(rows), run)) for fault, run in runs]
        figures[right], figures[wrong] = _right_and_wrong(said)
    model = tep_model()
    events = [backtest(model.baseline, model.id, run, faults=tep_recogniser()).events for _, run in runs]
    names = [[it.fault for it in each if it.alarm == "process"] for each in events]
    changes = [sum(map(str.__ne__, each, each[1:])) for each in names]
    return figures | {"Changes of name in a run, most": max(changes)}


def tep_unknown(numbers=(1, 2)):
    whole, runs = tep_recogniser(), fresh_runs(numbers)

    def among(names):
        return Recogniser(whole.normals, [it for it in whole.examples if it.name in names])

    left_out = [_tep_name(among({*whole.names} - {fault}), run) for fault, run in runs]
    alone = {name: among({name}) for name in whole.names}
    others = [_tep_name(alone[name], run) for fault, run in runs for name in alone if name != fault]
    return {
        "Left out of the library, unknown %": 100 * left_out.count(UNKNOWN) / len(left_out),
        "One fault in the library, others unknown %": 100 * others.count(UNKNOWN) / len(others),
    }


def tep_forced():
    """Each row takes the fault with the best score on the window that ends with it."""
    recogniser, detector = tep_recogniser(), tep_model().baseline.detector
    right = []
    for fault in FAULTS:
        rows = (tep_run(fault)[FAULT_ROW + 1 - WINDOW :] - detector.means) / detector.stds
        right.append(recogniser.compare(rows).scores.argmax(axis=1) == recogniser.names.index(str(fault)))
    return {"Forced to choose, rows right %": 100 * np.mean(right)}


def skab():
    """Each run has a model of its own. The first run of each valve is that valve's episode."""
    library, runs = Library(), []
    for path in sorted(DATA.glob("skab/*/*.csv")):
        run, kind = table(path), path.parent.name
        model = monitor.train(_part(run, slice(400)), exclude=["anomaly", "changepoint"])
        faulty = np.flatnonzero(run.arranged(["anomaly"]))
        if path.stem == "0":
            episode = FaultEpisode.of(_part(run, slice(faulty[0], faulty[-1] + 1)))
            library.add(kind, checked(episode, model.baseline))
        else:
            runs.append((kind, model, _part(run, slice(faulty[-1] + 1)), faulty[0]))
    said = [
        (kind, name_given(model, Recogniser.of(library, model.baseline), run, first))
        for kind, model, run, first in runs
    ]
    right, wrong = _right_and_wrong([it for it in said if it[0] != "other"])
    others = [name == UNKNOWN for kind, name in said if kind == "other"]
    return {
        "SKAB valves, named right %": right,
        "SKAB valves, misnamed %": wrong,
        "SKAB other faults, unknown %": 100 * np.mean(others),
    }


def _tep_name(recogniser, run):
    return name_given(tep_model(), recogniser, run, FRESH_FAULT_ROW)


def _right_and_wrong(said):
    right = [name == fault for fault, name in said]
    return 100 * np.mean(right), 100 * np.mean([name not in (fault, UNKNOWN) for fault, name in said])


def _part(run, rows):
    return replace(run, values=run.values[rows], times=run.times[rows])


PROTOCOLS = [tep_named, tep_unknown, tep_forced, skab]
