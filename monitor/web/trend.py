"""A unit's history: its rows for any span, and its trends over HTTP."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from flask import Blueprint, Response, abort, request

from monitor.baseline import Baseline
from monitor.engine.spec import NOMINAL_PERIOD, UnitSpec
from monitor.engine.trends import expected_again, expected_apart, lead_in, scoring_again
from monitor.errors import InputError
from monitor.outputs.recording import Recorder
from monitor.preprocess.gaps import after_gaps
from monitor.records import Array, TagIndex, tag_key
from monitor.service import Service
from monitor.stats.thinning import shared_peaks
from monitor.storage.recorded import RecordedBlock, arranged, joined
from monitor.web.api import asked_span, json_response

MAX_WHOLE = 2000
_MIN_BUCKETS = 50
# A long span is thinned in parts of this size as it is read, so that it needs little memory.
_PART_BYTES = 8_000_000
# A row of a batch says nothing apart from its batch, so up to this many are scored again.
_MAX_BATCH_ROWS = 200_000


class UnitHistory:
    """For any thread but the loop's. Raises InputError where this daemon keeps none of the unit."""

    def __init__(self, service: Service, unit: str) -> None:
        served, outputs = service.call(lambda _: (service.units.get(unit), service.outputs))
        recorder = next((it for it in outputs if isinstance(it, Recorder) and it.records(unit)), None)
        if unit not in service.config.units:
            raise InputError(f"there is no unit {unit!r}")
        if recorder is None:
            raise InputError(f"no history is kept of unit {unit}; see `history` in the config")
        if served is None and not recorder.recording(unit).folder.is_dir():
            raise InputError(f"unit {unit} and its history are with another worker; ask that one")
        self._spec: UnitSpec | None = served.spec if served else None
        self._period = self._spec.sampling_period if self._spec else None
        self._blocks, self._model = partial(recorder.blocks, unit), partial(recorder.model, unit)

    def rows(self, start: float = -math.inf, end: float = math.inf) -> RecordedBlock:
        """Every sample from `start` up to but not including `end`, in order, the newest included."""
        return joined([block for block in self._blocks(start, end) if len(block.times)])

    def trend(self, asked: list[str], start: float, end: float) -> dict[str, Any]:
        """With the statistics and expected values of the model that was in use at each time."""
        parts, count, gaps, previous = [], 0, [], math.nan
        for part, is_all in self._parts(start, end):
            count += len(part.times)
            times = np.concatenate([[previous], part.times])
            gaps += [times[at : at + 2].tolist() for at in after_gaps(part.times, self._period, previous)]
            previous = times[-1]
            share = 1 if is_all else min(part.nbytes / _PART_BYTES, 1)
            parts.append(part if count <= MAX_WHOLE else _thinned(part, asked, share))
        rows = joined(parts)
        if len(rows.times) > MAX_WHOLE:
            rows = _thinned(rows, asked)
        known = list(dict.fromkeys([*rows.tags, *(self._spec.tags if self._spec else asked)]))
        tags = [known[at] for at in TagIndex(known).columns(asked)]
        values = arranged(rows.values, rows.tags, tags)
        expected = self._expected(rows, tags, count) if tags else values
        names = rows.statistic_names or (self._spec.baseline.detector.statistics if self._spec else ())
        statistics, limits = (
            arranged(it, rows.statistic_names, names) for it in (rows.statistics, rows.limits)
        )
        return {
            "time": rows.times.tolist(),
            "statistics": _series(names, value=statistics, limit=limits),
            "tags": _series(asked, value=values, expected=expected),
            "alarm": rows.alarm.tolist(),
            "stopped": rows.stopped.tolist(),
            "samples": count,
            "gaps": sorted(sorted(gaps, key=lambda gap: gap[0] - gap[1])[:MAX_WHOLE]),
        }

    def _parts(self, start: float, end: float) -> Iterator[tuple[RecordedBlock, bool]]:
        """Each with whether it is the only one."""
        held, size, count, is_first = [], 0, 0, True
        for block in self._blocks(start, end):
            if len(block.times):
                held.append(block)
                size, count = size + block.nbytes, count + len(block.times)
            if size >= _PART_BYTES and count > MAX_WHOLE:
                yield joined(held), False
                held, size, count, is_first = [], 0, 0, False
        if held:
            yield joined(held), is_first

    def _expected(self, rows: RecordedBlock, tags: list[str], count: int) -> Array:
        """`count` is how many rows there were before thinning."""
        expected = np.full((len(rows.times), len(tags)), np.nan)
        scored = ~np.isnan(rows.statistics).all(axis=1)
        for model_id in np.unique(rows.models[scored]).tolist():
            if (baseline := self._model(model_id)) is None:
                continue
            own = rows.take(chosen := scored & (rows.models == model_id))
            if count <= (_MAX_BATCH_ROWS if baseline.batch_tags else MAX_WHOLE):
                found = self._scored_again(baseline, model_id, own.times)
            elif baseline.batch_tags:
                continue
            else:
                # As in a report: the few tags that are shown are the suspects, where a row is over a limit.
                shown = np.isin(baseline.tags, tags if 2 * len(tags) < len(baseline.tags) else [])
                suspected = np.outer((own.statistics > own.limits).any(axis=1), shown)
                found = expected_apart(baseline, arranged(own.values, own.tags, baseline.tags), suspected)
            expected[chosen] = arranged(found, baseline.tags, tags)
        return expected

    def _scored_again(self, baseline: Baseline, model_id: str, times: Array) -> Array:
        spec, earlier = scoring_again(baseline), lead_in(baseline)
        period = self._period or NOMINAL_PERIOD
        rows = self.rows(times[0] - earlier * period, np.nextafter(times[-1], np.inf))
        rows = rows.take(slice(max(int(rows.times.searchsorted(times[0])) - earlier, 0), None))
        # The rows between batches tell where each begins.
        rows = rows.take((rows.models == model_id) & (~rows.stopped | bool(baseline.batch_tags)))
        expected = np.full((len(times), len(baseline.tags)), np.nan)
        # Retention may have taken some since they were first read.
        if (wanted := np.isin(rows.times, times)).any():
            values = arranged(rows.values, rows.tags, spec.tags)
            expected[np.isin(times, rows.times)] = expected_again(spec, values, rows.times, wanted)
        return expected


def _thinned(rows: RecordedBlock, asked: list[str], share: float = 1) -> RecordedBlock:
    """`share` is how much of a full part these are, so that all parts come out equally dense."""
    keys = {tag_key(tag) for tag in asked}
    series = [rows.statistics, rows.values[:, [tag_key(tag) in keys for tag in rows.tags]]]
    if (np.fmax.reduce(rows.limits) > np.fmin.reduce(rows.limits)).any():
        series.append(rows.statistics / rows.limits)
    columns = np.hstack(series)
    buckets = max((MAX_WHOLE - 2) // (2 * columns.shape[1] or 1), _MIN_BUCKETS)
    return rows.take(shared_peaks(columns, math.ceil(share * buckets)))


def _series(names: Sequence[str], **tables: Array) -> dict[str, dict[str, list[float]]]:
    """JSON has null for NaN."""
    return {name: {key: it[:, at].tolist() for key, it in tables.items()} for at, name in enumerate(names)}


def trend_api(service: Service) -> Blueprint:
    api = Blueprint("trend", __name__, url_prefix="/api")

    @api.get("/trend")
    def trend() -> Response:
        if not (unit := request.args.get("unit")):
            abort(400, "say which `unit`")
        span, tags = asked_span(), list(dict.fromkeys(request.args.getlist("tag")))
        try:
            history = UnitHistory(service, unit)
        except InputError as error:
            abort(404, str(error))
        return json_response(history.trend(tags, *span))

    return api
