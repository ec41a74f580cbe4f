"""The periods that were not watched or learned from: shaded on charts, and listed."""

from collections.abc import Sequence

from monitor.reports.control_charts import Shade
from monitor.reports.page import Listing
from monitor.reports.sheet import Sheet
from monitor.reports.timeline import Timeline, rows_after_gaps
from monitor.stats.series import runs
from monitor.times import format_duration, format_time

_MAX_LISTED = 50


def periods_listing(timeline: Timeline, shades: Sequence[Shade]) -> list[Listing]:
    """Those of the shades, those that the user skipped, and those with no rows."""
    periods = [
        (start, stop, shade.label) for shade in shades for start, stop in zip(*runs(shade.rows), strict=True)
    ]
    if (times := timeline.times) is None:
        spans = [(float(start), float(stop), why) for start, stop, why in periods]
    else:
        spans = [(times[start], times[min(stop, len(times) - 1)], why) for start, stop, why in periods]
        spans += [(start, end, "skipped, as asked") for start, end in timeline.skipped]
        for row in rows_after_gaps(timeline.x):
            if not any(start <= times[row] and end > times[row - 1] for start, end in timeline.skipped):
                spans.append((times[row - 1], times[row], "no data"))
    if not spans:
        return []
    rows = [
        [format_time(start), format_time(end), format_duration(end - start), why]
        if timeline.timed
        else [f"row {start + 1:.0f}", f"row {end:.0f}", timeline.length(int(start), int(end)), why]
        for start, end, why in sorted(sorted(spans, key=lambda span: span[0] - span[1])[:_MAX_LISTED])
    ]
    caption = f"The {_MAX_LISTED} longest of {len(spans):,}." if len(spans) > _MAX_LISTED else ""
    return [Listing(Sheet.of_rows("Periods left out", ["from", "to", "lasted", "why"], rows), caption, True)]
