"""Training on a table of good batches."""

import numpy as np

from monitor.alarms.delay import AlarmRule
from monitor.baseline import Baseline, BatchSummary, Settings, Summary
from monitor.batch.detector import FAST
from monitor.batch.fitting import MIN_BATCHES, ON_DELAY, BatchFit, batches_needed, fit_batches, peak_ratio
from monitor.batch.selection import Selection, select_batches
from monitor.errors import InputError
from monitor.records import Table, name_some
from monitor.stats.components import DEFAULT_RULE, choose_components
from monitor.stats.decomposition import correlation_of, decompose
from monitor.stats.precision import inverse
from monitor.training.calibration import HeldOut

# A batch that was kept is named if it came this near to an alarm when left out.
_NAMED_FROM = 0.8


def fit_batch_baseline(
    table: Table, settings: Settings, now: float, fingerprint: str
) -> tuple[Baseline, HeldOut]:
    assert settings.batch is not None
    data = select_batches(table, settings.batch, settings.phase, settings.exclude, settings.include)
    batches, false_rate = data.batches, 1 - settings.confidence
    if len(batches) < MIN_BATCHES:
        raise InputError(
            f"too few batches: {data.batch} names {len(batches)}, and training needs at least {MIN_BATCHES}; "
            f"give {batches_needed(false_rate)} or more"
        )
    fit = fit_batches(batches, data.tags, data.phase_names, false_rate, settings.keep_upsets)
    detector = fit.detector
    used = np.concatenate([batch.rows for at, batch in enumerate(batches) if at not in fit.unusual])
    axes = decompose(correlation_of(inverse(detector.precisions[FAST])))
    components = choose_components(
        DEFAULT_RULE, axes.eigenvalues, np.ones(len(data.tags)), len(used), lambda: iter(())
    )
    in_batches = sum(len(batch.rows) for batch in batches)
    left_out = {
        "between batches": len(table.values) - in_batches,
        "in unusual batches": in_batches - len(used),
    }
    summaries = [
        BatchSummary(batch.name, len(batch.rows), peak_ratio(held, detector.limits), fit.unusual.get(at))
        for at, (batch, held) in enumerate(zip(batches, fit.held_out, strict=True))
    ]
    summary = Summary(
        fingerprint=fingerprint,
        trained_at=now,
        rows_read=len(table.values),
        rows_used=len(used),
        start=None if table.times is None else float(table.times[used].min()),
        end=None if table.times is None else float(table.times[used].max()),
        rows_left_out={why: count for why, count in left_out.items() if count},
        set_aside=data.set_aside,
        eigenvalues=axes.eigenvalues,
        loadings=axes.eigenvectors[:, :components].copy(),
        false_rate=round(false_rate, 9),
        too_short=fit.too_few,
        notes=[*table.notes, *data.notes, *_notes(data, fit, summaries, false_rate)],
        batches=summaries,
    )
    baseline = Baseline(
        columns=list(table.tags),
        tags=data.tags,
        units=dict(table.units),
        detector=detector,
        period=data.period,
        constants=data.constants,
        longest_holds=data.longest_holds,
        rule=AlarmRule(ON_DELAY, exact_on_delay=True, exact_off_delay=True),
        settings=settings,
        summary=summary,
    )
    rows = np.concatenate([batch.rows for batch in batches])
    return baseline, HeldOut(np.sort(rows), np.concatenate(fit.held_out)[rows.argsort()])


def _notes(data: Selection, fit: BatchFit, summaries: list[BatchSummary], false_rate: float) -> list[str]:
    notes = []
    if fit.unusual:
        names = name_some([data.batches[at].name for at in sorted(fit.unusual)], 20)
        notes.append(
            f"Unusual batches were set aside, and their like will raise alarms: {names}. "
            "If they were good, pass --keep-upsets."
        )
    if edge := [
        it.name
        for it in sorted(summaries, key=lambda it: -it.peak)
        if it.peak > _NAMED_FROM and not it.unusual
    ]:
        notes.append(
            f"The most unusual of the batches that were kept: {name_some(edge)}. "
            "If one of them was not good, leave it out and train again, since it widens the limits."
        )
    if fit.too_few:
        notes.append(
            f"{len(data.batches) - len(fit.unusual)} good batches are too few to confirm a false rate of "
            f"{100 * false_rate:g}% of batches, so the limits were widened by estimate. "
            f"Train again when there are {batches_needed(false_rate)} or more."
        )
    return notes
