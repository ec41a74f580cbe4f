"""One attempt at an HTTP request. Nothing that it reports holds any part of the URL."""

import os
import socket
import ssl
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import unquote

from urllib3 import make_headers

from monitor.config.receivers import Receiver
from monitor.outputs.retrying import DeliveryError, RefusalError

# These blame the request's content. Any other failure is the receiver's, or the config's.
_REFUSALS = (400, 413, 422)
_MAX_ANSWER_BYTES = 4_000_000


class Poster:
    def __init__(self, config: Receiver) -> None:
        self._address = address = config.address
        self._timeout = float(config.timeout)
        self._tls = ssl.create_default_context(cafile=config.ca) if address.scheme == "https" else None
        self._headers = {"Content-Type": "application/json", "User-Agent": "pcamon"}
        if config.token:
            self._headers["Authorization"] = f"Bearer {config.token.value}"
        if address.auth:
            self._headers |= make_headers(basic_auth=unquote(address.auth), basic_auth_encoding="utf-8")

    def post(self, body: bytes, headers: Mapping[str, str] = {}, path: str | None = None) -> None:
        """The answer's body is not read: it is of no use, and could be endless."""
        self._request("POST", path, body, headers, 0)

    def get(self, path: str) -> bytes:
        return self._request("GET", path, None, {}, _MAX_ANSWER_BYTES)

    def _request(
        self, method: str, path: str | None, body: bytes | None, headers: Mapping[str, str], read: int
    ) -> bytes:
        target = self._address._replace(path=path or self._address.path).request_uri
        deadline = time.monotonic() + self._timeout
        try:
            with closing(self._connection()) as connection:
                connection.connect()
                with _cut_off(connection.sock, deadline):
                    connection.request(method, target, body, {**self._headers, **headers})
                    with connection.getresponse() as response:
                        status, answer = response.status, response.read(read) if read else b""
        except (OSError, HTTPException) as error:
            raise DeliveryError(_cause(error)) from None
        if 300 <= status < 400:
            raise DeliveryError(f"it answers {status}, and redirects are not followed")
        if not 200 <= status < 300:
            raise (RefusalError if status in _REFUSALS else DeliveryError)(f"it answers {status}")
        return answer

    def _connection(self) -> HTTPConnection:
        host = self._address.netloc or ""
        if self._tls:
            return HTTPSConnection(host, timeout=self._timeout, context=self._tls)
        return HTTPConnection(host, timeout=self._timeout)


@contextmanager
def _cut_off(link: socket.socket, deadline: float) -> Iterator[None]:
    """A socket's own timeout starts again with each byte, so an answer that trickles would never reach it."""
    late = threading.Event()

    def cut() -> None:
        late.set()
        with suppress(OSError):
            twin.shutdown(socket.SHUT_RDWR)

    # A descriptor of its own, since the connection may close the other at any moment.
    with socket.socket(fileno=os.dup(link.fileno())) as twin:
        timer = threading.Timer(deadline - time.monotonic(), cut)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
            # Also where there was no error: headers that are cut short can read as whole.
            if late.is_set():
                raise TimeoutError


def _cause(error: Exception) -> str:
    match error:
        case socket.gaierror():
            return "its host name does not resolve"
        case ssl.SSLError():
            return f"TLS failed: {error.reason}"
        case TimeoutError():
            return "it does not answer in time"
        case OSError(errno=int(number)):
            return os.strerror(number).lower()
    return "the connection broke before a valid answer"
