"""SIGHUP: read the config and models on another thread, then swap between two batches."""

import threading
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue

from monitor.config.nats import worker_streams
from monitor.config.zeromq import Link
from monitor.daemon.logs import log
from monitor.daemon.loop import Daemon
from monitor.daemon.mailbox import Mailbox
from monitor.daemon.notify import notify
from monitor.daemon.plan import Plan
from monitor.errors import ConfigError, PcamonError
from monitor.times import Now


def serve_reloads(
    requests: SimpleQueue[None], load: Callable[[], Plan], daemon: Daemon, mailbox: Mailbox
) -> None:
    def reload_forever() -> None:
        while True:
            requests.get()
            # One reading answers all the requests so far.
            while not requests.empty():
                requests.get()
            notify("RELOADING=1")
            problem = None
            try:
                plan = load()
                _check_changeable(daemon, plan)
                mailbox.post(partial(_adopt, daemon, plan)).result()
            except Exception as error:
                problem = str(error)
                unexpected = None if isinstance(error, PcamonError) else error
                log.error("reload failed, so the old config goes on: %s", error, exc_info=unexpected)
            else:
                log.info("reloaded: %d units", len(plan.specs))
            mailbox.post(partial(_count, daemon, problem))
            notify("READY=1")

    threading.Thread(target=reload_forever, name="reload", daemon=True).start()


def _check_changeable(daemon: Daemon, plan: Plan) -> None:
    old, new = daemon.config, plan.config
    fixed = {
        "http.listen": (old.http.listen, new.http.listen),
        "state_dir": (old.state_dir, new.state_dir),
        "journal": (old.journal, new.journal),
        "kind: nats": (worker_streams(old.inputs, old.outputs), worker_streams(new.inputs, new.outputs)),
    }
    for key, (before, after) in fixed.items():
        if before != after:
            raise ConfigError(f"a change to `{key}` needs a restart")
    for name in old.units.keys() & new.units.keys():
        if plan.shard.owner_of(old.shard_key(name)) != plan.shard.owner_of(new.shard_key(name)):
            raise ConfigError(
                f"the new `area` of unit {name} moves it to another worker, which needs a restart"
            )
    bound = {link.bind: link for link in (*old.inputs, *old.outputs) if isinstance(link, Link) and link.bind}
    for link in (*new.inputs, *new.outputs):
        if isinstance(link, Link) and link.bind in bound and bound[link.bind] != link:
            raise ConfigError(f"{link.bind} is bound already, so a change to its options needs a restart")


def _adopt(daemon: Daemon, plan: Plan, _: Now) -> None:
    daemon.adopt(plan)


def _count(daemon: Daemon, problem: str | None, _: Now) -> None:
    daemon.health.reload_problem = problem
    daemon.health.reloads["failed" if problem else "ok"] += 1
