"""A unit's batches over HTTP: the latest inside the band of the good ones, and all on the score plot."""

import math
from typing import Any

import msgspec
import numpy as np
from flask import Blueprint, Response, abort, request

from monitor.alarms.events import Event
from monitor.batch.detector import BatchDetector
from monitor.engine.results import Scores
from monitor.engine.scorer import score_table
from monitor.engine.spec import UnitSpec
from monitor.errors import InputError
from monitor.records import TagIndex
from monitor.service import Service
from monitor.stats.thinning import shared_peaks
from monitor.storage.recorded import arranged
from monitor.storage.store import EventFilter
from monitor.web.api import json_response
from monitor.web.trend import UnitHistory

_MAX_BATCHES, _TAGS_SHOWN, _BUCKETS = 200, 4, 100
# Events and the history round times to the microsecond.
_ROUNDING = 1e-5


def batch_api(service: Service) -> Blueprint:
    api = Blueprint("batches", __name__, url_prefix="/api")

    @api.get("/batches")
    def batches() -> Response:
        if not (name := request.args.get("unit")):
            abort(400, "say which `unit`")
        spec, latest = service.call(lambda _: _latest(service, name))
        if spec is None or not isinstance(detector := spec.baseline.detector, BatchDetector):
            abort(404, f"this daemon has no unit {name!r} with a model of batches")
        try:
            asked = TagIndex(spec.baseline.tags).columns(request.args.getlist("tag"))
        except InputError as error:
            abort(404, str(error))
        if latest:
            latest |= _course(service, spec, detector, latest, asked)
        trained = zip(spec.baseline.summary.batches, detector.batch_scores.tolist(), strict=True)
        return json_response(
            {
                "latest": latest,
                "ended": _ended(service, spec),
                "trained": [{"batch": it.name, "scores": scores} for it, scores in trained if not it.unusual],
            }
        )

    return api


def _latest(service: Service, name: str) -> tuple[UnitSpec | None, dict[str, Any] | None]:
    unit = service.units.get(name)
    state = unit.state.engine.scorer.batch if unit and unit.state.engine else None
    if not (unit and state and (progress := state.latest)):
        return unit.spec if unit else None, None
    return unit.spec, {
        "batch": progress.name,
        "running": progress.running,
        "from": progress.first_time,
        "to": progress.last_time,
        "samples": progress.samples,
        "scores": progress.scores,
        "suspects": [suspect.tag for suspect in progress.suspects],
    }


def _ended(service: Service, spec: UnitSpec) -> list[dict[str, Any]]:
    """Oldest first. Scores under another model have no place on this one's plot."""
    bodies = service.store.events(0, _MAX_BATCHES, spec.name, True, EventFilter(kinds=("batch",)))
    events = {it.batch: it for it in (msgspec.json.decode(body, type=Event) for body in bodies)}
    return [
        {
            "batch": name,
            "time": event.time.timestamp(),
            "verdict": event.outcome.verdict,
            "scores": event.outcome.scores if event.model == spec.model_id else None,
            "message": event.message,
        }
        for name, event in events.items()
        if event.outcome
    ]


def _course(
    service: Service, spec: UnitSpec, detector: BatchDetector, latest: dict[str, Any], asked: list[int]
) -> dict[str, Any]:
    """From the history, aligned once more. By default the suspects, then the tags farthest off."""
    baseline, trajectory = spec.baseline, detector.trajectory
    try:
        rows = UnitHistory(service, spec.name).rows(latest["from"] - _ROUNDING, latest["to"] + _ROUNDING)
    except InputError as error:
        return {"sample": [], "alarm": [], "tags": [], "problem": str(error)}
    values = arranged(rows.values, rows.tags, spec.tags)
    steps = Scores(baseline, len(values), score_table(spec, values, rows.times)).steps
    judged = np.flatnonzero(steps >= 0)
    values, steps = values[judged, : len(baseline.tags)], steps[judged]
    away = np.nansum(np.abs(trajectory.deviations(values, steps)), axis=0)
    suspects = [baseline.tags.index(tag) for tag in latest["suspects"] if tag in baseline.tags]
    tags = asked or list(dict.fromkeys([*suspects, *np.argsort(-away).tolist()]))[:_TAGS_SHOWN]
    shown = np.arange(len(steps)) if len(steps) <= 8 * _BUCKETS else shared_peaks(values[:, tags], _BUCKETS)
    series = []
    for tag in tags:
        name, (low, high) = baseline.tags[tag], trajectory.band(steps[shown], tag)
        own = {"value": values[shown, tag].tolist(), "low": low.tolist(), "high": high.tolist()}
        series.append({"tag": name, "units": baseline.units.get(name), **own})
    return {
        "sample": (shown + 1).tolist(),
        "alarm": rows.alarm[judged][shown].tolist(),
        "tags": series,
        "usual_samples": math.ceil(trajectory.length.usual),
    }
