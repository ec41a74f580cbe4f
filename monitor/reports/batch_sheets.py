"""What is said of a model of batches and of their verdicts, in the terminal and in reports alike."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from monitor.alarms.events import Event
from monitor.baseline import Baseline
from monitor.batch.detector import BatchDetector
from monitor.batch.quality import QualityFit
from monitor.reports.sheet import Sheet


def batch_fields(baseline: Baseline, detector: BatchDetector) -> list[tuple[str, str]]:
    batches, length = baseline.summary.batches, detector.trajectory.length
    unusual = sum(bool(batch.unusual) for batch in batches)
    counts = f"{len(batches) - unusual} used, {unusual} set aside; named by {baseline.batch_tags[0]}"
    span = f"{length.shortest:g} to {length.longest:g} samples; overlong past {int(length.limit)}"
    return [("Batches", counts), ("Length", span)]


def batch_sheets(baseline: Baseline) -> list[Sheet]:
    """The phases and the unusual batches, where there are any."""
    if not isinstance(detector := baseline.detector, BatchDetector):
        return []
    phases = [
        [
            it.name or "whole batch",
            *(int(samples) for samples in (it.length.shortest, it.length.longest, it.length.limit)),
            "time warping" if it.warped else "the clock",
        ]
        for it in detector.trajectory.phases
    ]
    unusual = [[batch.name, batch.unusual] for batch in baseline.summary.batches if batch.unusual]
    sheets = [
        Sheet.of_rows("Phases", ["Phase", "Shortest", "Longest", "Overlong past", "Aligned by"], phases),
        Sheet.of_rows("Unusual batches", ["Unusual batch", "Why"], unusual),
    ]
    return list(filter(len, sheets))


def verdicts(events: Iterable[Event]) -> list[dict[str, Any]]:
    """One for each batch. A batch that went on after it seemed to end has its last."""
    found: list[dict[str, Any]] = []
    for event in events:
        if outcome := event.outcome:
            if found and found[-1]["batch"] == event.batch:
                found.pop()
            found.append(
                {
                    "batch": event.batch,
                    "verdict": outcome.verdict,
                    "samples": outcome.samples,
                    "scores": outcome.scores,
                    "suspects": [suspect.tag for suspect in event.suspects],
                    "message": event.message,
                }
            )
    return found


def verdicts_headline(batches: list[dict[str, Any]]) -> str:
    counts = Counter(batch["verdict"] for batch in batches).most_common()
    return ", ".join(f"{count:,} {verdict}" for verdict, count in counts) or "none"


def quality_headline(fit: QualityFit) -> str:
    model = fit.model
    figures = ", ".join(f"{target} {q2:.3f}" for target, q2 in zip(model.targets, model.q2[-1], strict=True))
    return (
        f"Multiway PLS on {len(model.tags)} tags of {len(fit.names)} batches. Cross-validated Q²: {figures}"
    )


def quality_sheets(fit: QualityFit) -> dict[str, Sheet]:
    model = fit.model
    progress = Sheet("As the batch goes on", ["% of the batch"], [100 * model.shares])
    batches = Sheet("Batches", ["batch"], [fit.names])
    for at, target in enumerate(model.targets):
        progress.header.extend([f"{target} Q²", f"{target} RMSECV"])
        progress.columns.extend([model.q2[:, at], model.errors[:, at]])
        batches.header.extend([target, f"{target} held out"])
        batches.columns.extend([fit.measured[:, at], fit.held_out[:, at]])
    return {"progress": progress, "batches": batches}
