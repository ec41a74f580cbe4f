"""The HTTP server, on threads of its own."""

import logging
import threading
from typing import Any

from flask import Flask, Response
from waitress.channel import HTTPChannel
from waitress.server import BaseWSGIServer, create_server
from werkzeug.exceptions import HTTPException

from monitor.errors import PcamonError
from monitor.service import Service
from monitor.web.api import alarm_api, json_response
from monitor.web.batches import batch_api
from monitor.web.faults import fault_api
from monitor.web.guard import guard_requests
from monitor.web.incidents import incident_api
from monitor.web.metrics import metrics_page
from monitor.web.status import status_page
from monitor.web.trend import trend_api

_LARGEST_REQUEST = 64 * 1024
_MAX_CONNECTIONS = 500


class _Channel(HTTPChannel):
    """A connection on which a stalled client cannot keep others out."""

    requests: Any
    requests_lock: threading.Lock

    def __init__(self, server: Any, sock: Any, addr: Any, adj: Any, map: dict[int, Any]) -> None:
        # At its own limit waitress stops accepting, so the oldest connection that waits for its client goes.
        if len(map) >= _MAX_CONNECTIONS:
            waiting = [each for each in map.values() if isinstance(each, _Channel) and not each.requests]
            if waiting:
                min(waiting, key=lambda each: each.creation_time).handle_close()
        super().__init__(server, sock, addr, adj, map)

    def service(self) -> None:
        # Replies to requests sent ahead would hold a thread for as long as their client does not read.
        with self.requests_lock:
            if len(self.requests) > 1:
                self.requests[0].headers["CONNECTION"] = "close"
        super().service()


class WebServer:
    def __init__(self, service: Service) -> None:
        listen = service.config.http.listen
        # It warns of every request that waits for a thread.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        sockets: dict[int, Any] = {}
        try:
            self._server = create_server(
                _make_app(service),
                sockets,
                listen=listen,
                ident="pcamon",
                max_request_body_size=_LARGEST_REQUEST,
                asyncore_use_poll=True,
                connection_limit=_MAX_CONNECTIONS + 10,
                channel_timeout=30,
            )
        except (OSError, ValueError) as error:
            raise PcamonError(f"cannot listen on {listen}: {error}") from error
        for listener in sockets.values():
            if isinstance(listener, BaseWSGIServer):
                listener.channel_class = _Channel

    def start(self) -> None:
        threading.Thread(target=self._server.run, name="http", daemon=True).start()


def _why_blind(service: Service) -> str | None:
    """One input that fails among others shows in its units' alarms, and in its metric."""
    if all(each.problem for each in service.inputs):
        return "; ".join(f"input {each.name}: {each.problem}" for each in service.inputs)
    return None


def _make_app(service: Service) -> Flask:
    app = Flask(__name__)
    guard_requests(app, service)
    app.register_blueprint(alarm_api(service))
    app.register_blueprint(incident_api(service))
    app.register_blueprint(trend_api(service))
    app.register_blueprint(batch_api(service))
    app.register_blueprint(fault_api(service))
    app.register_blueprint(metrics_page(service))
    app.register_blueprint(status_page(service))

    @app.get("/readyz")
    def readyz() -> Response:
        return service.call(lambda _: json_response({"status": "ready"}))

    @app.get("/healthz")
    def healthz() -> Response:
        if problem := service.call(lambda _: service.store.problem or _why_blind(service)):
            return json_response({"status": "failing", "problem": problem}, 503)
        return json_response({"status": "ok"})

    @app.errorhandler(TimeoutError)
    def stuck(_: TimeoutError) -> Response:
        return json_response({"error": "the scoring loop does not answer"}, 503)

    @app.errorhandler(HTTPException)
    def refused(error: HTTPException) -> Response:
        return json_response({"error": error.description}, error.code or 500)

    return app
