"""Operators' actions, passed from the worker that was asked to the one that has the unit."""

import asyncio
from typing import Literal

import msgspec
import nats.errors
from nats.aio.msg import Msg

from monitor.alarms.actions import OperatorAction
from monitor.alarms.board import RefusedError
from monitor.alarms.events import Event
from monitor.cluster.shard import Shard
from monitor.cluster.store import StreamStore
from monitor.cluster.subjects import ACTIONS
from monitor.service import Service
from monitor.storage.store import UnavailableError

_PUBLISHED_WITHIN = 5.0
_ANSWER_WITHIN = 8.0
_ERRORS = {"unknown": KeyError, "refused": RefusedError, "unavailable": UnavailableError}


class _Request(msgspec.Struct):
    unit: str
    # Workers of every release must agree on the name.
    action: OperatorAction = msgspec.field(name="order")


class _Answer(msgspec.Struct):
    event: Event | None = None
    error: Literal["unknown", "refused", "unavailable"] = "unavailable"
    detail: str = ""


class ActionRouter:
    _service: Service

    def __init__(self, store: StreamStore, shard: Shard) -> None:
        self._store, self._connection, self._shard = store, store.connection, shard

    def listen(self, service: Service) -> None:
        """Apply this shard's actions to `service` from now on."""
        self._service = service
        listening = self._connection.listen(f"{ACTIONS}{self._shard}", self._on_request)
        self._connection.run(listening, _ANSWER_WITHIN, "listen for operators' actions")

    def route(self, unit: str, action: OperatorAction) -> Event:
        config = self._service.config
        if unit not in config.units or self._shard.owns(config.shard_key(unit)):
            return self._apply(unit, action)
        return self._forward(unit, action, self._shard.owner_of(config.shard_key(unit)))

    def _apply(self, unit: str, action: OperatorAction) -> Event:
        async def persisted() -> None:
            while not event.id:
                await asyncio.sleep(0.002)

        if self._store.problem:
            raise UnavailableError(self._store.problem)
        event = self._service.apply(unit, action)
        self._connection.run(persisted(), _PUBLISHED_WITHIN, "confirm the action, which may yet take effect")
        return event

    def _forward(self, unit: str, action: OperatorAction, owner: Shard) -> Event:
        """It is sent once, and raises what the other worker raised."""
        connection = self._connection
        body = msgspec.json.encode(_Request(unit, action))
        request = connection.client.request(f"{ACTIONS}{owner}", body, _ANSWER_WITHIN)
        try:
            reply = connection.run(request, 2 * _ANSWER_WITHIN, "pass on the action")
        except nats.errors.Error:
            raise UnavailableError(f"worker {owner}, which serves unit {unit}, does not answer") from None
        answer = msgspec.json.decode(reply.data, type=_Answer)
        if answer.event is None:
            raise _ERRORS[answer.error](answer.detail)
        return answer.event

    async def _on_request(self, message: Msg) -> None:
        try:
            request = msgspec.json.decode(message.data, type=_Request)
        except msgspec.DecodeError:
            return
        if message.reply:
            await message.respond(msgspec.json.encode(await asyncio.to_thread(self._answer, request)))

    def _answer(self, request: _Request) -> _Answer:
        try:
            return _Answer(self._apply(request.unit, request.action))
        except KeyError:
            return _Answer(error="unknown")
        except RefusedError as error:
            return _Answer(error="refused", detail=str(error))
        except (UnavailableError, TimeoutError) as error:
            return _Answer(detail=str(error) or "the worker's scoring loop does not answer")
