"""The protocols and targets of detection on the public data sets, as docs/detection.md describes them."""

import csv
from dataclasses import replace
from functools import cache
from itertools import cycle

import numpy as np
from scipy.signal import lfilter

import monitor
from monitor.stats.series import runs
from monitor.tables import ReadOptions, read_table
from testbed.real_plants import judge_plant, onsets
from testbed.support import DATA

# No published method detects faults 3, 9 and 15 well.
FAULTS = [fault for fault in range(1, 22) if fault not in (3, 9, 15)]
FAULT_ROW = 160

# For each figure: the least and the most that the default may score, and the best published.
TARGETS = {
    "Plants, time in alarm, mean %": (None, 5, ""),
    "Plants, time in alarm, median %": (None, 3, ""),
    "Plants, false alarms a week, median": (None, 0.5, ""),
    "Plants, steps that alarm %": (55, None, ""),
    "Plants, events that alarm, of 87": (66, None, ""),
    "Plants, exceeded, median %": (None, None, ""),
    "Oil well, alarms for one instability": (None, 5, ""),
    "Sewage works, upsets that alarm, of 4": (3, None, ""),
    "Sewage works, time in alarm %": (None, None, ""),
    "TEP false %": (None, 1, "1"),
    "TEP detected %": (96, None, "95.1"),
    "TEP false alarms": (None, 1, ""),
    "TEP faults that alarm": (18, None, ""),
    "TEP samples to alarm, median": (None, 8, ""),
    "TEP at 4 digits, false %": (None, 3, ""),
    "TEP, longer run, false %": (None, None, ""),
    "More TEP runs, median false %": (None, 1, ""),
    "More TEP runs, worst false %": (None, 3, ""),
    "Ten cuts of TEP, worst false %": (None, 3, ""),
    "Ramp, tags seen": (52, None, ""),
    "Bias of 5, flagged %": (95, None, ""),
    "Bias of 5, named %": (97, None, ""),
    "Bias of 3, flagged %": (80, None, ""),
    "Bias of 3, named %": (97, None, ""),
    "Bias of 8, named alone %": (90, None, ""),
    "Lone spikes that alarm %": (None, None, ""),
    "5 tags dead, worst false %": (None, 3, ""),
    "5 tags dead, faults alarmed %": (100, None, ""),
    "Four modes, false %": (None, 3, ""),
    "Four modes, detected %": (95, None, ""),
    "Curved process, false %": (None, None, ""),
    "Curved process, detected %": (None, None, ""),
    "SKAB F1": (0.79, None, "0.78"),
    "SKAB false %": (None, 25, "14"),
    "BATADAL S": (0.92, None, "0.97"),
    "BATADAL false %": (None, 5, ""),
}


@cache
def table(name, **options):
    return read_table([DATA / name], ReadOptions(**options))


def tep_run(fault):
    return table(f"tep/d{fault:02}_te.csv").values


def tep(options):
    model = monitor.train(table("tep/d00.csv"), **options)
    normal = tep_run(0)
    scores = model.score(normal)
    faulty = [model.score(tep_run(fault)) for fault in FAULTS]
    rounded = np.char.mod("%.4g", normal).astype(float)
    more = [
        monitor.train(table(f"tep_more/train{run}.csv"), **options).score(table("tep_more/normal.csv"))
        for run in (1, 2, 3)
    ]
    long = table("tep_more/normal.csv")
    cuts = [
        monitor.train(long.values[part], long.tags, **options)
        .score(np.delete(long.values, part, 0))
        .exceeded.mean()
        for part in np.split(np.arange(5000), 10)
    ]
    false_rates = [100 * run.exceeded.mean() for run in more]
    return {
        "TEP false %": 100 * scores.exceeded.mean(),
        "TEP detected %": 100 * np.mean([run.exceeded[FAULT_ROW:] for run in faulty]),
        "TEP false alarms": onsets(scores.alarm).sum(),
        "TEP faults that alarm": sum(onsets(run.alarm)[FAULT_ROW:].any() for run in faulty),
        "TEP samples to alarm, median": np.median(
            [np.append(onsets(run.alarm)[FAULT_ROW:], True).argmax() for run in faulty]
        ),
        "TEP at 4 digits, false %": 100 * model.score(rounded).exceeded.mean(),
        "TEP, longer run, false %": 100 * model.score(table("tep_more/normal.csv")).exceeded.mean(),
        "More TEP runs, median false %": np.median(false_rates),
        "More TEP runs, worst false %": max(false_rates),
        "Ten cuts of TEP, worst false %": 100 * max(cuts),
    }


def single_tags(options):
    """Faults of one sensor, added to the normal TEP run."""
    training = table("tep/d00.csv")
    model = monitor.train(training, **options)
    normal, steps = tep_run(0), np.diag(training.values.std(axis=0, ddof=1))
    ramp = np.linspace(0, 8, 600)[:, None]
    seen = sum(model.score(normal[:600] + ramp * step).exceeded[-50:].mean() > 0.5 for step in steps)
    figures = {"Ramp, tags seen": seen}
    for size in (5, 3):
        flagged, named = [], []
        for tag, step in zip(training.tags, steps, strict=True):
            for number, start in enumerate(range(100, 900, 100)):
                rows = normal[start - 50 : start + 10].copy()
                rows[50:] += (-1) ** number * size * step
                scores = model.score(rows)
                suspects = list(scores.suspect[50:][scores.exceeded[50:]])
                flagged.append(bool(suspects))
                if suspects:
                    named.append(max(suspects, key=suspects.count) == tag)
        figures[f"Bias of {size}, flagged %"] = 100 * np.mean(flagged)
        figures[f"Bias of {size}, named %"] = 100 * np.mean(named)
    alone = [
        [suspect.tag for suspect in model.score(normal[start : start + 60] + after * step).suspects(-1)]
        == [tag]
        for tag, step in zip(training.tags, steps, strict=True)
        for start, after in zip(
            range(50, 850, 100), cycle(np.outer([8, -8], np.arange(60) >= 50)[:, :, None])
        )
    ]
    figures["Bias of 8, named alone %"] = 100 * np.mean(alone)
    alarmed = []
    for step, row in zip(cycle(steps), range(50, 930)):
        rows = normal[row - 50 : row + 30].copy()
        quiet = not model.score(rows).alarm.any()
        rows[50] += 20 * step
        alarmed.append(quiet and model.score(rows).alarm.any())
    return figures | {"Lone spikes that alarm %": 100 * np.mean(alarmed)}


def dead_tags(options):
    model = monitor.train(table("tep/d00.csv"), **options)
    random = np.random.default_rng(0)
    false, alarmed = [], []
    for _ in range(20):
        dead = np.isin(np.arange(52), random.choice(52, 5, replace=False))
        normal, *faulty = (model.score(np.where(dead, np.nan, tep_run(run))) for run in (0, 1, 2, 7))
        false.append(normal.exceeded.mean())
        alarmed += [run.alarm[FAULT_ROW : FAULT_ROW + 60].any() for run in faulty]
    return {
        "5 tags dead, worst false %": 100 * max(false),
        "5 tags dead, faults alarmed %": 100 * np.mean(alarmed),
    }


def four_modes(options):
    runs = [table(f"tep_modes/m{mode}d00.csv") for mode in (1, 2, 3, 4)]
    model = monitor.train(np.vstack([run.values[:1000] for run in runs]), runs[0].tags, **options)
    false = [model.score(run.values[1000:]).exceeded for run in runs]
    detected = [model.score(table(f"tep_modes/m1d{fault:02}.csv")).exceeded.mean() for fault in (1, 4)]
    return {"Four modes, false %": 100 * np.mean(false), "Four modes, detected %": 100 * min(detected)}


def pump(count, seed):
    """Speed, flow, head and power of a made-up pump, by the affinity laws, with 3% of noise."""
    random = np.random.default_rng(seed)
    hidden = lfilter([0.6], [1, -0.8], random.standard_normal((count, 2)), axis=0)
    speed, opening = (0.65 + 0.35 * np.tanh(hidden)).T
    flow = speed * opening
    head = speed**2 - 0.6 * flow**2
    values = np.column_stack([speed, flow, head, flow * head + 0.1 * speed**3])
    return values + 0.03 * values.std(axis=0) * random.standard_normal(values.shape)


def curved(options):
    training, live = pump(2000, 0), pump(5000, 1)
    model = monitor.train(training, ["speed", "flow", "head", "power"], **options)
    biased = [model.score(live + step).exceeded for step in 0.4 * np.diag(training.std(axis=0))]
    return {
        "Curved process, false %": 100 * model.score(live).exceeded.mean(),
        "Curved process, detected %": 100 * np.mean(biased),
    }


def skab(options):
    flagged, labels = [], []
    for path in sorted(DATA.glob("skab/*/*.csv")):
        run = table(path)
        first = replace(run, values=run.values[:400], times=run.times[:400])
        model = monitor.train(first, exclude=["anomaly", "changepoint"], **options)
        flagged.append(model.score(run).exceeded[400:])
        labels.append(run.values[400:, run.tags.index("anomaly")] > 0)
    flagged, labels = np.concatenate(flagged), np.concatenate(labels)
    hits = (flagged & labels).sum()
    return {
        "SKAB F1": hits / (hits + (flagged != labels).sum() / 2),
        "SKAB false %": 100 * flagged[~labels].mean(),
    }


def batadal(options):
    training, live = (table(f"batadal/BATADAL_dataset0{number}.csv", day_first=True) for number in (3, 4))
    flagged = monitor.train(training, exclude=["ATT_FLAG"], **options).score(live).exceeded
    times = live.times.astype("datetime64[s]")
    with (DATA / "batadal" / "events.csv").open() as file:
        events = [
            (times >= np.datetime64(event["start"])) & (times <= np.datetime64(event["end_inclusive"]))
            for event in csv.DictReader(file)
        ]
    waited = np.mean(
        [flagged[event].argmax() / event.sum() if flagged[event].any() else 1 for event in events]
    )
    attacked = np.any(events, axis=0)
    false = flagged[~attacked].mean()
    return {
        "BATADAL S": (1 - waited) / 2 + (flagged[attacked].mean() + 1 - false) / 4,
        "BATADAL false %": 100 * false,
    }


def plants(options):
    results = [judge_plant(folder, options) for folder in sorted((DATA / "plants").iterdir())]
    exceeded, in_alarm, a_week, steps, events = np.array(results).T
    return {
        "Plants, time in alarm, mean %": 100 * in_alarm.mean(),
        "Plants, time in alarm, median %": 100 * np.median(in_alarm),
        "Plants, false alarms a week, median": np.median(a_week),
        "Plants, steps that alarm %": 100 * steps.mean(),
        "Plants, events that alarm, of 87": events.sum(),
        "Plants, exceeded, median %": 100 * np.median(exceeded),
    }


def oil_well(options):
    alarm = (
        monitor.train(table("hard/well_normal.parquet"), **options)
        .score(table("hard/well_fault.parquet"))
        .alarm
    )
    return {"Oil well, alarms for one instability": onsets(alarm).sum()}


def sewage_works(options):
    name = "hard/sewage_works.csv"
    training, live = (
        table(name, day_first=True, end="1991-01-01"),
        table(name, day_first=True, start="1991-01-01"),
    )
    alarm = monitor.train(training, exclude=["fault"], **options).score(live).alarm
    upset = live.arranged(["fault"])[:, 0] > 0
    return {
        "Sewage works, upsets that alarm, of 4": sum(
            onsets(alarm)[a - 1 : b].any() for a, b in zip(*runs(upset), strict=True)
        ),
        "Sewage works, time in alarm %": 100 * alarm[~upset].mean(),
    }


PROTOCOLS = [plants, oil_well, sewage_works, tep, single_tags, dead_tags, four_modes, curved, skab, batadal]


def meets_target(figure, value):
    least, most, _ = TARGETS[figure]
    return (least is None or value >= least) and (most is None or value <= most)
