"""Start the daemon's parts, run until told to stop, and close them in order."""

import signal
from contextlib import ExitStack
from pathlib import Path

from monitor.cluster.shard import EVERY_UNIT, Shard
from monitor.daemon.libraries import follow_libraries
from monitor.daemon.logs import log
from monitor.daemon.mailbox import Mailbox
from monitor.daemon.notify import notify
from monitor.daemon.plan import Plan, load_plan
from monitor.daemon.reload import serve_reloads
from monitor.daemon.signals import Signals
from monitor.daemon.wiring import open_daemon
from monitor.engine.warm_up import warm_up
from monitor.web.server import WebServer


def run_daemon(path: Path, signals: Signals, shard: Shard = EVERY_UNIT, listen: str | None = None) -> None:
    def load() -> Plan:
        plan = load_plan(path, shard, listen)
        warm_up(plan.specs.values())
        return plan

    plan = load()
    config = plan.config
    mailbox = Mailbox()
    signal.set_wakeup_fd(mailbox.wakeup_fd, warn_on_full_buffer=False)
    with ExitStack() as stack:
        daemon = open_daemon(plan, mailbox, stack)
        WebServer(daemon).start()
        serve_reloads(signals.reloads, load, daemon, mailbox)
        follow_libraries(daemon, mailbox)
        served = "1 unit" if len(plan.specs) == 1 else f"{len(plan.specs)} units"
        log.info("serving %s; status at http://%s/", served, config.http.listen)
        del plan
        notify("READY=1")
        daemon.run(lambda: signals.stopping)
        notify("STOPPING=1")
        daemon.finish()
    log.info("stopped")
