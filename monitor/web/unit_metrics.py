"""The series of one unit. No input can make them grow past a bound."""

import math

from monitor.alarms.events import BATCH_VERDICTS
from monitor.engine.gauges import Latest
from monitor.engine.results import QUALITIES
from monitor.web.exposition import Exposition, label
from monitor.web.views import CONDITIONS, Figures, Snapshot

FAMILIES = {
    "unit_info": "The unit's priority, and its area if it has one.",
    "unit_state": ", ".join(f"{code} {name}" for code, name in enumerate(CONDITIONS)) + ".",
    "unit_stopped": "1 while the unit is stopped, and its process alarm is suppressed by design.",
    "samples_total": "Samples scored.",
    "samples_exceeded_total": "Samples with a statistic over its limit.",
    "samples_impaired_total": "Samples scored whose quality was not good.",
    "samples_missed_total": "Samples that a gap in seq shows were lost.",
    "samples_skipped_total": "Samples that arrived and were not scored.",
    "stream_restarts_total": "Times that the publisher's seq or clock started over.",
    "last_sample_timestamp_seconds": "The last sample's own time.",
    "quality": "1 for the last sample's quality.",
    "mode": "1 for the last sample's operating mode.",
    "statistic": "The statistic on the last sample.",
    "limit": "The statistic's limit.",
    "statistic_peak_ratio": "The statistic's highest ratio to its limit in the last two minutes.",
    "alarm_active": "1 while the alarm's condition holds, shelved or not.",
    "alarm_state": "1 for the state of an alarm that is not normal.",
    "alarms_raised_total": "Times that the alarm was raised.",
    "fault_similarity_ratio": "How like the active process alarm is to the known fault that it resembles.",
    "alarm_load": "Alarms raised in the last day, and in the last 30 days. It outlasts restarts.",
    "alarm_verdicts": "Alarms of the last 30 days that were found false, or real.",
    "false_alarm_ratio": "The share found false, of the last 30 days' alarms that have a verdict.",
    "suspect_share_ratio": "A suspect tag's share of the blame.",
    "suspect_value": "What a suspect tag reads, in its own units.",
    "suspect_expected": "What the model expects a suspect tag to read.",
    "tags_faulty": "Tags that are missing, dead, frozen, or moved from a constant.",
    "tag_fault": "1 for each of the first few faulty tags.",
    "model_info": "The model's id and method.",
    "model_trained_timestamp_seconds": "When the model was trained.",
    "model_exceedance_ratio": "The share of recent samples over a limit.",
    "tag_drift_deviations": "A tag's recent mean less its training mean, in standard deviations.",
    "tags_off_level": "Tags that stand at a drifted level, or at one that a person has accepted.",
    "tag_level_offset": "How far each of the first few such tags has moved, in its own units.",
    "batch_info": "1 for the batch that is running.",
    "batches_total": "Batches that have ended, by verdict.",
    "soft_sensor_estimate": "The soft sensor's estimate on the last sample.",
    "soft_sensor_low": "The low end of the estimate's 95% interval.",
    "soft_sensor_high": "The high end of the estimate's 95% interval.",
    "soft_sensor_outside": "1 while the soft sensor's inputs are outside its applicability domain.",
    "soft_sensor_bias": "What the bias update adds to the soft sensor's estimate.",
    "soft_sensor_results_total": "Lab results, by whether there was an estimate for their sample's time.",
}
SKIPPED = ("duplicate", "late", "thinned", "failed")
_FAULTY_TAGS_NAMED = 5


def add_unit(page: Exposition, snapshot: Snapshot, figures: Figures) -> None:
    unit = label("unit", snapshot.spec.name)
    area = f",{label('area', snapshot.spec.area)}" if snapshot.spec.area else ""
    page.add("unit_info", f"{unit},{label('priority', snapshot.spec.priority)}{area}", 1)
    page.add("unit_state", unit, CONDITIONS.index(snapshot.condition))
    page.add("unit_stopped", unit, snapshot.stopped)
    for add in (_add_counts, _add_statistics, _add_alarms, _add_load, _add_model, _add_levels, _add_labs):
        add(page, unit, snapshot, figures)
    _add_batches(page, unit, snapshot, figures)
    _add_tags(page, unit, snapshot)
    if snapshot.latest:
        _add_latest(page, unit, snapshot.latest)


def _add_batches(page: Exposition, unit: str, snapshot: Snapshot, figures: Figures) -> None:
    if snapshot.batch is not None:
        page.add("batch_info", f"{unit},{label('batch', snapshot.batch)}", 1)
    for verdict in BATCH_VERDICTS if snapshot.spec.baseline.batch_tags else ():
        page.add(
            "batches_total", f"{unit},{label('verdict', verdict)}", figures.counts.batches.get(verdict, 0)
        )


def _add_counts(page: Exposition, unit: str, _: Snapshot, figures: Figures) -> None:
    counts = figures.counts
    page.add("samples_total", unit, counts.samples)
    page.add("samples_exceeded_total", unit, counts.exceeded)
    page.add("samples_missed_total", unit, counts.missed)
    page.add("stream_restarts_total", unit, counts.restarts)
    for quality in QUALITIES[1:]:
        labels = f"{unit},{label('quality', quality)}"
        page.add("samples_impaired_total", labels, counts.by_quality.get(quality, 0))
    for reason in SKIPPED:
        page.add("samples_skipped_total", f"{unit},{label('reason', reason)}", counts.skipped.get(reason, 0))


def _add_statistics(page: Exposition, unit: str, snapshot: Snapshot, figures: Figures) -> None:
    detector = snapshot.spec.baseline.detector
    known = snapshot.latest.statistics if snapshot.latest else {}
    for name, usual, peak in zip(detector.statistics, detector.limits.tolist(), figures.peaks, strict=True):
        labels = f"{unit},{label('statistic', name)}"
        page.add("limit", labels, known[name].limit if name in known else usual)
        if name in known:
            page.add("statistic", labels, known[name].value)
        if not math.isnan(peak):
            page.add("statistic_peak_ratio", labels, peak)


def _add_alarms(page: Exposition, unit: str, snapshot: Snapshot, figures: Figures) -> None:
    standing = {event.alarm: event for event in snapshot.alarms}
    for alarm in snapshot.alarm_names:
        labels, event = f"{unit},{label('alarm', alarm)}", standing.get(alarm)
        page.add("alarm_active", labels, event.active if event else 0)
        page.add("alarms_raised_total", labels, figures.counts.raised.get(alarm, 0))
        if event:
            page.add("alarm_state", f"{labels},{label('state', event.state)}", 1)
            if event.active and event.fault and event.fault_similarity is not None:
                page.add(
                    "fault_similarity_ratio", f"{unit},{label('fault', event.fault)}", event.fault_similarity
                )


def _add_load(page: Exposition, unit: str, _: Snapshot, figures: Figures) -> None:
    load = figures.load
    for window, count in (("1d", load.last_day), ("30d", load.last_30_days)):
        page.add("alarm_load", f"{unit},{label('window', window)}", count)
    if load.false_share is not None:
        page.add("false_alarm_ratio", unit, load.false_share)
        for verdict, count in (("false", load.false), ("real", load.real)):
            page.add("alarm_verdicts", f"{unit},{label('verdict', verdict)}", count)


def _add_model(page: Exposition, unit: str, snapshot: Snapshot, figures: Figures) -> None:
    spec = snapshot.spec
    identity = f"{label('model', spec.model_id)},{label('method', spec.baseline.settings.method)}"
    page.add("model_info", f"{unit},{identity}", 1)
    page.add("model_trained_timestamp_seconds", unit, spec.baseline.summary.trained_at)
    page.add("model_exceedance_ratio", unit, figures.exceedance_rate)
    for tag, drift in figures.drift.items():
        page.add("tag_drift_deviations", f"{unit},{label('tag', tag)}", drift)


def _add_levels(page: Exposition, unit: str, _: Snapshot, figures: Figures) -> None:
    for level, suspects in figures.offsets.items():
        labels = f"{unit},{label('level', level)}"
        page.add("tags_off_level", labels, len(suspects))
        for suspect in suspects[:_FAULTY_TAGS_NAMED]:
            page.add("tag_level_offset", f"{labels},{label('tag', suspect.tag)}", suspect.offset)


def _add_labs(page: Exposition, unit: str, _: Snapshot, figures: Figures) -> None:
    for target, (bias, *counts) in figures.labs.items():
        labels = f"{unit},{label('tag', target)}"
        page.add("soft_sensor_bias", labels, bias)
        for outcome, count in zip(("matched", "unmatched"), counts, strict=True):
            page.add("soft_sensor_results_total", f"{labels},{label('outcome', outcome)}", count)


def _add_tags(page: Exposition, unit: str, snapshot: Snapshot) -> None:
    for suspect in snapshot.suspects:
        labels = f"{unit},{label('tag', suspect.tag)}"
        if suspect.value is not None:
            page.add("suspect_value", labels, suspect.value)
        if suspect.share is not None and suspect.expected is not None:
            page.add("suspect_share_ratio", labels, suspect.share)
            page.add("suspect_expected", labels, suspect.expected)
    for fault, tags in snapshot.faulty_tags.items():
        labels = f"{unit},{label('fault', fault)}"
        page.add("tags_faulty", labels, len(tags))
        for tag in tags[:_FAULTY_TAGS_NAMED]:
            page.add("tag_fault", f"{labels},{label('tag', tag)}", 1)


def _add_latest(page: Exposition, unit: str, latest: Latest) -> None:
    page.add("last_sample_timestamp_seconds", unit, latest.time)
    page.add("quality", f"{unit},{label('quality', latest.quality)}", 1)
    if latest.mode is not None:
        page.add("mode", f"{unit},{label('mode', latest.mode)}", 1)
    for estimate in latest.estimates:
        labels = f"{unit},{label('tag', estimate.target)}"
        page.add("soft_sensor_outside", labels, estimate.outside)
        if not math.isnan(estimate.value):
            page.add("soft_sensor_estimate", labels, estimate.value)
            page.add("soft_sensor_low", labels, estimate.low)
            page.add("soft_sensor_high", labels, estimate.high)
