"""Reads a unit's stored state, and migrates those of earlier releases."""

import ast
import math
from typing import Any

import msgspec

from monitor import codec
from monitor.engine.state import UnitState


def decode_state(data: bytes) -> UnitState:
    """Raises `msgspec.DecodeError` where the data is damaged."""
    plain = msgspec.msgpack.decode(data, type=dict[str, Any])
    # Each version has fields of its own, so a state that is passed on needs no number with it.
    if isinstance(engine := plain.get("engine"), dict) and "watchers" not in engine:
        try:
            plain["engine"] = _from_version_1(engine, plain["position"])
        except (LookupError, SyntaxError, TypeError, ValueError) as error:
            raise msgspec.DecodeError(f"{type(error).__name__}: {error}") from error
        data = codec.encode(plain)
    return codec.decode(data, UnitState)


def _from_version_1(old: dict[str, Any], position: dict[str, Any]) -> dict[str, Any]:
    pace, ageing, buffer = old["pace"], old["ageing"], old.get("gatherer")
    stale, step = ageing["latch"], position["time"] - position["time_before"]
    # The last but one item of an identity was the unit's `period`, which spaces its rows if it has one.
    step = ast.literal_eval(old["identity"])[-2] or (step if math.isfinite(step) else 0.0)
    if buffer:
        # Version 1 kept the time of partial updates in their buffer alone.
        position["time"] = buffer["newest"]
    return {
        "identity": old["identity"],
        "scorer": old["scorer"] | {"timer": old["scorer"]["latch"]},
        # Samples that were held as out of order are left behind, as they are when the stream goes on.
        "feed": {"thinning": pace, "buffer": buffer},
        "watchers": {
            "bad_data": old["bad_data"],
            "sampling": {"active": pace["alarmed"], "window": pace["window"]},
            "sensor": old["sensors"],
            "model_stale": ageing
            | {
                "active": stale["active"],
                "good_windows": stale["run"] * stale["active"],
                # Version 1 counted windows of 100 samples.
                "seconds_off": (100 * stale["run"] + ageing["rows"]) * step * (not stale["active"]),
                "last_time": old["scorer"]["last_time"],
            },
            "soft_sensor": {"sensors": [it | {"timers": it["latches"]} for it in old["estimators"]]},
        },
    }
