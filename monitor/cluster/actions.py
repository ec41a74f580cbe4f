"""Operators' actions, passed from the worker that was asked to the one that has the unit."""

import asyncio
from collections.abc import Callable
from typing import Literal

import msgspec
import nats.errors
from nats.aio.msg import Msg

from monitor.alarms.actions import OperatorAction
from monitor.alarms.board import RefusedError
from monitor.alarms.events import Event
from monitor.cluster.link import Link
from monitor.cluster.subjects import ORDERS
from monitor.storage.store import UnavailableError

_PUBLISHED_WITHIN = 5.0
_ANSWER_WITHIN = 8.0
_ERRORS = {"unknown": KeyError, "refused": RefusedError, "unavailable": UnavailableError}


class _Request(msgspec.Struct):
    unit: str
    order: OperatorAction


class _Answer(msgspec.Struct):
    event: Event | None = None
    error: Literal["unknown", "refused", "unavailable"] = "unavailable"
    detail: str = ""


def take_orders(link: Link, shard: str, obey: Callable[[str, OperatorAction], Event]) -> None:
    async def on_request(message: Msg) -> None:
        try:
            request = msgspec.json.decode(message.data, type=_Request)
        except msgspec.DecodeError:
            return
        if message.reply:
            answer = await asyncio.to_thread(answer_to, request)
            await message.respond(msgspec.json.encode(answer))

    def answer_to(request: _Request) -> _Answer:
        try:
            return _Answer(obey(request.unit, request.order))
        except KeyError:
            return _Answer(error="unknown")
        except RefusedError as error:
            return _Answer(error="refused", detail=str(error))
        except (UnavailableError, TimeoutError) as error:
            return _Answer(detail=str(error) or "the worker's scoring loop does not answer")

    link.run(link.listen(ORDERS + shard, on_request), _ANSWER_WITHIN, "listen for operators' actions")


def pass_order(link: Link, shard: str, unit: str, order: OperatorAction) -> Event:
    """It is sent once, and raises what the other worker raised."""

    async def ask() -> bytes:
        request = msgspec.json.encode(_Request(unit, order))
        return (await link.client.request(ORDERS + shard, request, _ANSWER_WITHIN)).data

    try:
        answer = msgspec.json.decode(link.run(ask(), 2 * _ANSWER_WITHIN, "pass on the action"), type=_Answer)
    except nats.errors.Error:
        raise UnavailableError(f"worker {shard}, which serves unit {unit}, does not answer") from None
    if answer.event is None:
        raise _ERRORS[answer.error](answer.detail)
    return answer.event


def wait_until_published(link: Link, event: Event) -> None:
    async def numbered() -> None:
        while not event.id:
            await asyncio.sleep(0.002)

    link.run(numbered(), _PUBLISHED_WITHIN, "confirm the action, which may yet take effect")
