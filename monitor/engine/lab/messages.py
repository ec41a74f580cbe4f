"""Messages that hold nothing but lab results. They are no samples, so they are never dropped as late."""

from collections.abc import Callable, Iterator

import numpy as np

from monitor.engine.ingest.order import Position
from monitor.engine.spec import UnitSpec
from monitor.records import Array, Arrivals, TagIndex, mentioned


class LabMessages:
    """Takes them out of a unit's arrivals, in their turn."""

    def __init__(self, spec: UnitSpec, carried: dict[int, float]) -> None:
        """`carried` is kept up to date: by column, the results that are to go into the next sample."""
        tags, sensors = TagIndex(spec.tags), spec.soft_sensors.values()
        self._targets = np.array(tags.columns([target for sensor in sensors for target in sensor.targets]))
        self._others = np.setdiff1d(np.arange(len(spec.tags)), self._targets)
        # A target may be an analyser that a model reads too, and then it is a part of the sample.
        inputs = tags.columns([tag for sensor in sensors for tag in sensor.tags])
        self._needed = np.isin(self._targets, [*spec.needed_columns, *inputs])
        self._assembled, self._late_after = spec.period is not None, spec.late_after
        self._carried = carried

    def split(
        self, arrivals: Arrivals, position: Position, scored: Callable[[], float]
    ) -> Iterator[Arrivals | tuple[float, Array]]:
        """Runs of samples, and between them each lab message's stamp and value for every target.

        The caller deals with each before it asks for the next. `scored` gives the time of the latest row.
        """
        start = 0
        for row in np.flatnonzero(np.isnan(arrivals.values[:, self._others]).all(axis=1)).tolist():
            results = arrivals.values[row, self._targets]
            if not (sent := mentioned(results)).any():
                continue
            if start < row:
                yield self._with_carried(arrivals.part(start, row))
            start, stamp, newest = row, arrivals.times.item(row), scored()
            late = stamp <= newest or stamp < position.time - self._late_after
            if mentioned(arrivals.values[row, self._others]).any():
                # In time, this is a sample whose sensors have failed.
                own = late and bool(np.isfinite(results).any())
            else:
                # Once rows are being assembled, they take a result that is in time.
                own = late or not (self._needed[sent].any() or (self._assembled and newest > -np.inf))
            if own:
                start += 1
                position.pass_over(arrivals.seqs.item(row))
                # So a recording has the result, and an assembled row holds it, from when it came.
                kept = np.isfinite(results) & (self._assembled | ~self._needed)
                self._carried.update(zip(self._targets[kept].tolist(), results[kept].tolist(), strict=True))
                yield stamp if stamp == stamp else newest, results
        if start < len(arrivals.times):
            yield self._with_carried(arrivals.part(start, len(arrivals.times)) if start else arrivals)

    def _with_carried(self, samples: Arrivals) -> Arrivals:
        if not self._carried:
            return samples
        values = samples.values.copy()
        for column, value in self._carried.items():
            if np.isnan(values[0, column]):
                values[0, column] = value
        self._carried.clear()
        return samples._replace(values=values)
