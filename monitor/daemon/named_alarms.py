"""Makes an episode of each alarm that an operator names. It reads and writes files, so not on the loop."""

from collections.abc import Callable
from functools import partial

from monitor.alarms.actions import OperatorAction
from monitor.alarms.board import RefusedError
from monitor.alarms.events import Event
from monitor.engine.naming import Naming
from monitor.errors import InputError
from monitor.faults.library import EpisodeError
from monitor.service import Service
from monitor.times import Now
from monitor.web.faults import UnitLibrary


def name_alarm(
    service: Service, unit: str, action: OperatorAction, acknowledge: Callable[[], Event]
) -> Event:
    """An alarm whose episode is refused is not acknowledged, unless it stands and may yet make one."""
    naming, complete = service.call(lambda _: service.units[unit].naming(action))
    if service.config.units[unit].faults is None:
        return acknowledge()
    try:
        word, message = "kept", _keep(service, unit, naming)
    except InputError as error:
        if complete or not isinstance(error, EpisodeError):
            raise RefusedError(f"{error}; the alarm can still be acknowledged without a name") from error
        word, message = "waiting", f"{naming.fault} will be kept once the alarm has stood for long enough"
    event = acknowledge()
    service.call(partial(_note, service, unit, word, message, None if complete else naming))
    return event


def keep_completed(service: Service) -> None:
    """Those that were named early are kept, or kept again, when they have their full length."""

    def completed(_: Now) -> list[tuple[str, Naming]]:
        return [(name, it) for name, unit in service.units.items() if (it := unit.completed_naming())]

    for unit, naming in service.call(completed):
        try:
            word, message = "kept", _keep(service, unit, naming)
        except InputError as error:
            word, message = "refused", f"{naming.fault} was not kept: {error}"
        service.call(partial(_finish, service, unit, word, message, naming))


def _keep(service: Service, unit: str, naming: Naming) -> str:
    library = UnitLibrary(service, unit)
    rows = library.history.rows(naming.start, naming.end)
    over = ~rows.alarm & (rows.times > naming.since + 1e-6)
    rows = rows.take(slice(int(over.argmax()) if over.any() else None))
    offsets = naming.offsets if naming.model == library.spec.model_id else None
    return library.keep(rows, naming.fault, naming.note, offsets, rename=True)


def _note(service: Service, unit: str, word: str, message: str, waiting: Naming | None, now: Now) -> None:
    if served := service.units.get(unit):
        served.note_naming(word, message, waiting, now)


def _finish(service: Service, unit: str, word: str, message: str, done: Naming, now: Now) -> None:
    """An operator may have given another name meanwhile, which still waits."""
    if served := service.units.get(unit):
        served.note_naming(word, message, None if served.state.naming is done else served.state.naming, now)
