"""What is said of a trained monitor, in the terminal and in the training report alike."""

from datetime import tzinfo

from monitor.alarms.evidence import MIN_DELAY
from monitor.baseline import Baseline, Upset
from monitor.batch.detector import BatchDetector
from monitor.reports.batch_sheets import batch_fields, batch_sheets
from monitor.reports.sheet import Sheet
from monitor.reports.timeline import in_zone
from monitor.storage.model_file import model_id
from monitor.times import format_duration, format_time


def model_headline(baseline: Baseline) -> str:
    summary = baseline.summary
    return (
        f"A {baseline.settings.method} monitor of {len(baseline.tags):,} tags, "
        f"from {summary.rows_used:,} of {summary.rows_read:,} rows"
    )


def model_source(baseline: Baseline, zone: tzinfo) -> str:
    trained = in_zone(format_time(baseline.summary.trained_at // 60 * 60), zone)
    return f"id {model_id(baseline)}, {baseline.settings.method}, trained {trained}"


def model_sheets(baseline: Baseline) -> list[Sheet]:
    sheets = [summary_sheet(baseline), modes_sheet(baseline), upsets_sheet(baseline.summary.upsets)]
    return list(filter(len, sheets + batch_sheets(baseline)))


def summary_sheet(baseline: Baseline) -> Sheet:
    return Sheet.of_rows("Summary", ["item", "value"], summary_fields(baseline))


def summary_fields(baseline: Baseline) -> list[tuple[str, str]]:
    """A name and a text for each line."""
    detector, summary, settings = baseline.detector, baseline.summary, baseline.settings
    share = summary.eigenvalues[: summary.components].sum() / summary.eigenvalues.sum()
    components = f"{summary.components}, with {share:.1%} of the variance"
    limits = ", ".join(f"{name} {limit:.5g}" for name, limit in detector.named_limits.items())
    several = bool(summary.modes)
    fields = [
        ("Data", _data(baseline)),
        ("Rows", _rows(baseline)),
        ("Gaps", f"{summary.values_filled:,} filled from the other tags" * bool(summary.values_filled)),
        ("Tags", f"{len(baseline.tags)} used, {len(summary.set_aside)} set aside"),
        ("Running", _running(baseline)),
        ("Modes", f"{len(summary.modes)}, told by {settings.mode_tag or 'the best fit'}" * several),
        ("Components", "" if several else components),
        ("Limits", "for each mode, below" if several else limits),
        ("", f"{settings.limits}, at a confidence of {100 * settings.confidence:g}%"),
        ("Alarm", _alarm(baseline)),
        ("Expect", _forecast(baseline)),
    ]
    if isinstance(detector, BatchDetector):
        fields = [(name, text) for name, text in fields if name != "Components"]
        fields[2:2] = batch_fields(baseline, detector)
    return [(name, text) for name, text in fields if text]


def modes_sheet(baseline: Baseline) -> Sheet:
    """Empty where one monitor covers all the rows."""
    limits = [f"{name} limit" for name in baseline.detector.statistics]
    rows = [
        [
            mode.name,
            mode.rows,
            mode.visits,
            mode.components,
            *it.limits.tolist(),
            ", ".join(mode.distinguishing_tags),
        ]
        for mode, it in zip(baseline.summary.modes, baseline.monitors, strict=False)
    ]
    return Sheet.of_rows(
        "Modes", ["Mode", "Rows", "Visits", "Components", *limits, "Distinguishing tags"], rows
    )


def shifts_sheet(baseline: Baseline) -> Sheet:
    """Each tag's smallest detectable shift, with a column for each mode."""
    places = [f" in mode {name}" for name in baseline.detector.mode_names] or [""]
    return Sheet(
        "Smallest detectable shifts",
        ["Tag", "Units", *(f"Smallest detectable shift{place}" for place in places)],
        [
            baseline.tags,
            [baseline.units.get(tag) for tag in baseline.tags],
            *([float(f"{shift:.3g}") for shift in shifts] for shifts in baseline.detectable_shifts),
        ],
    )


def shifts_caption(baseline: Baseline) -> str:
    text = "A lasting shift of this size, in one tag alone, puts about half the samples over a limit."
    if "step" in baseline.detector.statistics:
        text += " The step statistic can also see a smaller move if it is sudden, but only for a while."
    return text


def upsets_sheet(upsets: list[Upset], longest: int | None = None) -> Sheet:
    """In time order: all of them, or the `longest` few."""
    shown = sorted(upsets, key=lambda upset: upset.first_row - upset.last_row)[:longest]
    rows = []
    for upset in sorted(shown, key=lambda upset: upset.first_row):
        first = f"row {upset.first_row}" if upset.start is None else format_time(upset.start)
        last = f"row {upset.last_row}" if upset.end is None else format_time(upset.end)
        rows.append([first, last, upset.last_row - upset.first_row + 1, upset.tag])
    return Sheet.of_rows("Upsets", ["Upset set aside, from", "To", "Rows", "Worst tag"], rows)


def _data(baseline: Baseline) -> str:
    summary = baseline.summary
    span = "no times"
    if summary.start is not None and summary.end is not None:
        span = f"{format_time(summary.start)} to {format_time(summary.end)}"
    clock = f", every {format_duration(baseline.period)}" if baseline.period else ""
    return f"{span}{clock}; fingerprint {summary.fingerprint}"


def _rows(baseline: Baseline) -> str:
    summary = baseline.summary
    left_out = "".join(f"; {count:,} {reason}" for reason, count in summary.rows_left_out.items())
    return f"{summary.rows_used:,} used of {summary.rows_read:,}{left_out}"


def _running(baseline: Baseline) -> str:
    if not (running := baseline.running):
        return ""
    settling = f", from {running.settle} samples after a start" if running.settle else ""
    return f"while {' and '.join(map(str, running.when))}{settling}"


def _alarm(baseline: Baseline) -> str:
    rule = baseline.rule
    wait = f" ({format_duration(rule.on_delay * baseline.period)})" if baseline.period else ""
    text = f"after {rule.on_delay} samples in a row" if rule.on_delay > 1 else "after 1 sample"
    text += f" over a limit{wait}"
    if rule.on_delay > MIN_DELAY and not rule.exact_on_delay:
        text += f", or as few as {MIN_DELAY} far over it"
    return f"{text}; clears after {rule.off_delay}" + ", or later if it keeps returning" * (
        not rule.exact_off_delay
    )


def _forecast(baseline: Baseline) -> str:
    summary = baseline.summary
    if summary.false_rate is None:
        return ""
    counted = "batches" if summary.batches else "samples"
    text = f"a false rate of about {100 * summary.false_rate:.3g}% of {counted}"
    if summary.alarms_per_day is not None:
        text += f", and {max(summary.alarms_per_day, 0.01):.2f} false alarms per day"
    return text + " (too little data to be sure)" * summary.too_short
