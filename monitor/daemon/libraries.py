"""The work on units' libraries of faults that is kept off the loop: fitting, and completing episodes."""

import threading
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

from monitor.config import Config
from monitor.daemon.logs import Throttle, log
from monitor.daemon.loop import Daemon
from monitor.daemon.mailbox import Mailbox
from monitor.daemon.named_alarms import keep_completed
from monitor.engine.unit import Unit
from monitor.errors import PcamonError
from monitor.faults.recogniser import Recogniser
from monitor.storage.fault_library import read_library
from monitor.times import Now

_LOOK_EVERY = 0.25


def follow_libraries(daemon: Daemon, mailbox: Mailbox) -> None:
    def follow() -> None:
        config: Config | None = None
        users: dict[Path, list[Unit]] = {}
        stamps: dict[Path, object] = {}
        throttle = Throttle()
        while True:
            if config is not daemon.config:
                (config, users), stamps = mailbox.post(partial(_users, daemon)).result(), {}
            for path, units in users.items():
                if (stamp := _stamp(path)) != stamps.get(path):
                    stamps[path] = stamp
                    _take(path, units, mailbox)
            if any(unit.state.naming for units in users.values() for unit in units):
                try:
                    keep_completed(daemon)
                except Exception as error:
                    throttle.warn("naming", "a named alarm could not be kept", exc_info=error)
            time.sleep(_LOOK_EVERY)

    threading.Thread(target=follow, name="fault libraries", daemon=True).start()


def _users(daemon: Daemon, _: Now) -> tuple[Config, dict[Path, list[Unit]]]:
    users = defaultdict(list)
    for name, unit in daemon.units.items():
        if path := daemon.config.units[name].faults:
            users[path].append(unit)
    return daemon.config, users


def _stamp(path: Path) -> object:
    try:
        status = path.stat()
    except OSError as error:
        return error.errno
    return status.st_ino, status.st_mtime_ns, status.st_size


def _take(path: Path, units: list[Unit], mailbox: Mailbox) -> None:
    try:
        library = read_library(path, absent_is_empty=True)
        for unit in units:
            recogniser = Recogniser.of(library, unit.spec.baseline)
            mailbox.post(partial(_swap, unit, recogniser)).result()
            for reason in recogniser.set_aside:
                log.warning("unit %s: %s", unit.spec.name, reason)
            log.info("unit %s: faults known from %s: %d", unit.spec.name, path, len(set(recogniser.names)))
    except Exception as error:
        unexpected = None if isinstance(error, PcamonError) else error
        log.error("the faults known before stay in use: %s", error, exc_info=unexpected)


def _swap(unit: Unit, recogniser: Recogniser, _: Now) -> None:
    unit.recogniser = recogniser
