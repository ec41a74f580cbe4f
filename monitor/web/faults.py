"""Episodes from a unit's history into its library of faults, and that library over HTTP."""

import os
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from flask import Blueprint, Response, request

from monitor.engine.spec import UnitSpec
from monitor.errors import InputError
from monitor.faults.examples import checked
from monitor.faults.library import MAX_ROWS, EpisodeError, FaultEpisode, checked_name
from monitor.records import Array, Table
from monitor.service import Service
from monitor.storage.fault_library import editing_library, read_library
from monitor.storage.recorded import RecordedBlock
from monitor.times import read_time
from monitor.web.api import json_response
from monitor.web.trend import UnitHistory


class _Span(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    unit: str
    fault: str
    fault_note: str | None = None
    start: float | str = msgspec.field(name="from")
    end: float | str = msgspec.field(name="to")


class UnitLibrary:
    """For any thread but the loop's. Raises InputError where this daemon cannot add to it."""

    def __init__(self, service: Service, unit: str) -> None:
        self._path = _library_of(service, unit)
        self.history = UnitHistory(service, unit)
        if (served := service.call(lambda _: service.units.get(unit))) is None:
            raise InputError(f"unit {unit} is with another worker; ask that one")
        self.spec: UnitSpec = served.spec
        if not os.access(folder := self._path.resolve().parent, os.W_OK):
            raise InputError(f"the daemon may not write in {folder}; keep the library in its `state_dir`")

    def keep(
        self,
        rows: RecordedBlock,
        name: str,
        note: str | None,
        offsets: Array | None = None,
        rename: bool = False,
    ) -> str:
        """Rows that have another name are refused, unless `rename`. Gives what was done, in words."""
        running = ~rows.stopped
        table = Table(rows.tags, np.array(rows.values[running]), np.array(rows.times[running]))
        episode = checked(FaultEpisode.of(table), self.spec.baseline, offsets)
        try:
            with editing_library(self._path, create=True) as library:
                if rename:
                    library.withdraw(episode, unless_named=name)
                fault = library.add(name, episode, note)
        except OSError as error:
            raise InputError(f"cannot write {self._path}: {error.strerror}") from error
        return fault.last_kept()


def _library_of(service: Service, unit: str) -> Path:
    if (config := service.config.units.get(unit)) is None:
        raise InputError(f"there is no unit {unit!r}")
    if config.faults is None:
        raise InputError(f"unit {unit} has no library of faults; give it `faults` in the config")
    return config.faults


def fault_api(service: Service) -> Blueprint:
    api = Blueprint("faults", __name__, url_prefix="/api")

    @api.get("/faults")
    def known() -> Response:
        library = read_library(_library_of(service, request.args.get("unit", "")), absent_is_empty=True)
        listed: list[dict[str, Any]] = [
            {"name": it.name, "note": it.note, "episodes": len(it.episodes)} for it in library.faults
        ]
        return json_response(listed)

    @api.post("/faults")
    def learn() -> Response:
        asked = msgspec.json.decode(request.get_data(), type=_Span)
        name, library = checked_name(asked.fault), UnitLibrary(service, asked.unit)
        start, end, period = read_time(asked.start), read_time(asked.end), library.spec.sampling_period
        if period and end - start > MAX_ROWS * period:
            raise EpisodeError(f"that span is over {MAX_ROWS:,} samples long; choose the fault's first hours")
        return json_response(
            {"message": library.keep(library.history.rows(start, end), name, asked.fault_note)}
        )

    return api
