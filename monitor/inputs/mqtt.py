"""Samples and tag changes from an MQTT broker."""

import threading
from collections.abc import Collection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from paho.mqtt.client import Client, ConnectFlags, MQTTMessage, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from monitor.config.mqtt import MqttInput
from monitor.config.tls import Tls
from monitor.engine.ingest.intake import Intake
from monitor.engine.ingest.wire import RejectedError
from monitor.inputs.handoff import Handoff
from monitor.inputs.mqtt_session import Session
from monitor.inputs.retained import Retained
from monitor.inputs.routes import Route
from monitor.inputs.threaded import ThreadedInput

_KEEPALIVE = 15
_SESSION_SECONDS = 3600
_MAX_WAITING = 10_000
_CLOSE_SECONDS = 1.0


class MqttReader(ThreadedInput[tuple[Client, str, MQTTMessage]]):
    """A message is acknowledged once the loop has taken it, so the broker keeps what we have not read."""

    def __init__(self, config: MqttInput, state_dir: Path) -> None:
        super().__init__(config.url, Handoff(_MAX_WAITING))
        self._config = config
        self._session = Session(state_dir, config.url)
        self._routes = [Route(topic) for topic in config.topics]
        self._retained = Retained()
        self._client: Client | None = None
        self._subscribed = False
        self._refusal: str | None = None
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._stay_connected, name="mqtt", daemon=True)
        self._thread.start()

    def _deliver(self, item: tuple[Client, str, MQTTMessage], intake: Intake) -> None:
        client, topic, message = item
        payload = bytes(message.payload)
        for route in self._routes:
            if not message.retain:
                route.offer(topic, payload, intake)
            elif route.takes_retained and route.matches(topic):
                self._keep(route, topic, payload, intake)
        client.ack(message.mid, message.qos)

    def _keep(self, route: Route, topic: str, payload: bytes, intake: Intake) -> None:
        try:
            for unit in route.units_of(topic, payload, intake):
                intake.tags(unit)
                self._retained.keep(unit, route, topic, payload)
        except RejectedError as error:
            intake.reject(error.args[0], f"on {topic[:200]}: {error.args[1]}")

    def on_heard(self, units: Collection[str], intake: Intake) -> None:
        if self._retained:
            for unit, route, topic, payload in self._retained.release(units):
                route.offer(topic, payload, intake, only=unit)

    def close(self) -> None:
        self._closed.set()
        self._handoff.close()
        if self._client and self.connected:
            self._client.disconnect()
            self._thread.join(_CLOSE_SECONDS)

    def _stay_connected(self) -> None:
        while not self._closed.is_set():
            try:
                cause = self._run_connection()
            except Exception as error:
                cause = str(error) or type(error).__name__
            if not self._closed.is_set():
                self._closed.wait(self._down(cause))

    def _run_connection(self) -> str:
        """Gives why it ended. Each has its own client, so a late acknowledgement cannot reach the next."""
        config, url = self._config, urlsplit(self._config.url)
        client = self._client = self._new_client()
        self._refusal = None
        session: dict[str, Any] = {}
        if config.version == 5:
            requested = _properties(
                "CONNECT", SessionExpiryInterval=_SESSION_SECONDS, ReceiveMaximum=_MAX_WAITING
            )
            session = {"clean_start": False, "properties": requested}
        client.connect(
            url.hostname or "", url.port or (8883 if config.encrypted else 1883), _KEEPALIVE, **session
        )
        while not client.loop():
            if self._refusal or (self._closed.is_set() and not self.connected):
                client.disconnect()
        if self.connected:
            return "the connection was lost"
        return self._refusal or "the broker hung up; check the port, TLS, and `version`"

    def _new_client(self) -> Client:
        config = self._config
        client = Client(
            CallbackAPIVersion.VERSION2,
            config.client_id or self._session.client_id,
            clean_session=None if config.version == 5 else False,
            protocol=MQTTv5 if config.version == 5 else MQTTv311,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        if config.username:
            client.username_pw_set(config.username, config.password.value if config.password else None)
        if config.encrypted:
            client.tls_set_context((config.tls or Tls()).context())
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_message = self._on_message
        # With this set, paho leaves the writing to our thread, whichever thread acknowledges.
        client.on_socket_register_write = lambda *_: None
        return client

    @property
    def _filters(self) -> list[str]:
        return list(dict.fromkeys(topic.filter for topic in self._config.topics))

    def _on_connect(self, client: Client, _: Any, flags: ConnectFlags, reason: ReasonCode, __: Any) -> None:
        if reason.is_failure:
            self._refusal = f"the broker refused us: {reason}"
        elif flags.session_present and self._subscribed:
            # To subscribe again would bring old retained values as news.
            self._up()
        else:
            self._subscribed = False
            if dropped := [old for old in self._session.filters if old not in self._filters]:
                client.unsubscribe(dropped)
            client.subscribe([(wanted, int(self._config.qos)) for wanted in self._filters])

    def _on_subscribe(self, _: Client, __: Any, mid: int, reasons: list[ReasonCode], ___: Any) -> None:
        for wanted, reason in zip(self._filters, reasons, strict=True):
            if reason.is_failure:
                self._refusal = f"the broker refused the topic {wanted}: {reason}"
                return
        self._subscribed = True
        self._session.subscribed(self._filters)
        self._up()

    def _on_message(self, client: Client, _: Any, message: MQTTMessage) -> None:
        self._handoff.put((client, message.topic, message), len(message.payload))


def _properties(packet: str, **values: int) -> Properties:
    properties = Properties(getattr(PacketTypes, packet))  # type: ignore[no-untyped-call]
    for name, value in values.items():
        setattr(properties, name, value)
    return properties
