"""One attempt at an HTTP POST. Nothing that it reports holds any part of the URL."""

import logging
import os
import ssl
from collections.abc import Mapping
from urllib.parse import unquote

import urllib3

from monitor.config.receivers import Receiver
from monitor.outputs.retrying import DeliveryError


class Poster:
    def __init__(self, config: Receiver, path: str | None = None) -> None:
        # Its warnings quote the URL.
        logging.getLogger("urllib3").setLevel(logging.ERROR)
        address = config.address
        self._url = address._replace(auth=None, path=path or address.path).url
        self._headers = {"Content-Type": "application/json", "User-Agent": "pcamon"}
        if config.token:
            self._headers["Authorization"] = f"Bearer {config.token.value}"
        if address.auth:
            self._headers |= urllib3.make_headers(
                basic_auth=unquote(address.auth), basic_auth_encoding="utf-8"
            )
        self._http = urllib3.PoolManager(
            retries=False, timeout=float(config.timeout), ca_certs=config.ca and str(config.ca)
        )

    def post(self, body: bytes, headers: Mapping[str, str] = {}) -> None:
        try:
            response = self._http.request(
                "POST",
                self._url,
                body=body,
                headers={**self._headers, **headers},
                redirect=False,
                preload_content=False,
            )
        except urllib3.exceptions.HTTPError as error:
            raise DeliveryError(_cause(error)) from None
        # The answer's body is of no use, and could be endless.
        response.close()
        if 300 <= response.status < 400:
            raise DeliveryError(f"it answers {response.status}, and redirects are not followed")
        if not 200 <= response.status < 300:
            raise DeliveryError(f"it answers {response.status}")


def _cause(error: urllib3.exceptions.HTTPError) -> str:
    match error, error.__cause__ or error.__context__:
        case urllib3.exceptions.NameResolutionError(), _:
            return "its host name does not resolve"
        case _, ssl.SSLError() as cause:
            return f"TLS failed: {cause.reason}"
        case _, TimeoutError():
            return "it does not answer in time"
        case _, OSError(errno=int(number)):
            return os.strerror(number).lower()
    return "the connection broke before a valid answer"
