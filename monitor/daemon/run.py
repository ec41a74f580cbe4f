"""Start the daemon's parts, run until told to stop, and close them in order."""

import signal
from contextlib import ExitStack
from contextlib import closing as closed
from functools import partial
from pathlib import Path

from monitor.config.nats import stream_links
from monitor.daemon.logs import log
from monitor.daemon.loop import Daemon
from monitor.daemon.mailbox import Mailbox
from monitor.daemon.notify import notify
from monitor.daemon.plan import Plan, load_plan
from monitor.daemon.reload import serve_reloads
from monitor.daemon.shard import EVERY_UNIT, Shard
from monitor.daemon.signals import Signals
from monitor.storage.journal import Journal
from monitor.web.server import WebServer


def run_daemon(path: Path, signals: Signals, shard: Shard = EVERY_UNIT, listen: str | None = None) -> None:
    load = partial(load_plan, path, shard, listen)
    plan = load()
    config = plan.config
    mailbox = Mailbox()
    signal.set_wakeup_fd(mailbox.wakeup_fd, warn_on_full_buffer=False)
    with ExitStack() as closing:
        daemon = _open(plan, mailbox, closing)
        closing.callback(daemon.close)
        WebServer(daemon).start()
        serve_reloads(signals.reloads, load, daemon, mailbox)
        served = "1 unit" if len(plan.specs) == 1 else f"{len(plan.specs)} units"
        log.info("serving %s; status at http://%s/", served, config.http.listen)
        del plan
        notify("READY=1")
        daemon.run(lambda: signals.stopping)
        notify("STOPPING=1")
    log.info("stopped")


def _open(plan: Plan, mailbox: Mailbox, closing: ExitStack) -> Daemon:
    config = plan.config
    if links := stream_links(config.inputs, config.outputs):
        from monitor.cluster.store import StreamStore
        from monitor.daemon.worker import Worker

        return Worker(plan, closing.enter_context(closed(StreamStore(*links))), mailbox)
    journal = Journal(config.state_dir, config.journal.keep, config.journal.most_events)
    return Daemon(plan, closing.enter_context(closed(journal)), mailbox)
