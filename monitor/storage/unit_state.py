"""Reads a unit's stored state, and migrates those of earlier releases."""

import ast
import math
from typing import Any

import msgspec
import numpy as np

from monitor import codec
from monitor.detectors.base import Memory
from monitor.detectors.dynamic.recursions import ROWS_BEFORE_SPIKE
from monitor.detectors.dynamic.scoring import MAX_LAGS
from monitor.engine.state import UnitState


def decode_state(data: bytes) -> UnitState:
    """Raises `msgspec.DecodeError` where the data is damaged."""
    plain = msgspec.msgpack.decode(data, type=dict[str, Any])
    # Each version has fields of its own, so a state that is passed on needs no number with it.
    if isinstance(engine := plain.get("engine"), dict) and "watchers" not in engine:
        try:
            plain["engine"] = _from_version_1(engine, plain["position"], plain["alarms"].get("process"))
        except (LookupError, SyntaxError, TypeError, ValueError) as error:
            raise msgspec.DecodeError(f"{type(error).__name__}: {error}") from error
        data = codec.encode(plain)
    return codec.decode(data, UnitState)


def _from_version_1(
    old: dict[str, Any], position: dict[str, Any], process: dict[str, Any] | None
) -> dict[str, Any]:
    pace, ageing, buffer = old["pace"], old["ageing"], old.get("gatherer")
    stale, step = ageing["latch"], position["time"] - position["time_before"]
    # The last but one item of an identity was the unit's `period`, which spaces its rows if it has one.
    step = ast.literal_eval(old["identity"])[-2] or (step if math.isfinite(step) else 0.0)
    if buffer:
        # Version 1 kept the time of partial updates in their buffer alone.
        position["time"] = buffer["newest"]
    return {
        "identity": old["identity"],
        "scorer": _scorer_from_version_1(old["scorer"], process, step),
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


def _scorer_from_version_1(
    old: dict[str, Any], process: dict[str, Any] | None, step: float
) -> dict[str, Any]:
    timer = {"active": old["latch"]["active"], "count": float(old["latch"]["run"])}
    standing = None
    if timer["active"] and process:
        since = process["since"].timestamp()
        stood = (old["last_time"] - since) / step if step else 0
        samples = int(stood) if stood > 0 else 0
        timer |= {"onset": since, "first_onset": since, "samples": samples, "exceeded": samples}
        timer["seconds"] = samples * step if samples else 0.0
        standing = {"culprits": process["suspects"], "first_tags": old["culprits"]}
    memory = old["memory"]
    if memory and "history" in memory:
        memory = _dynamic_memory_from_version_1(codec.decode(codec.encode(memory), Memory))
    return old | {"memory": memory, "condition": {"timer": timer, "standing": standing}}


def _dynamic_memory_from_version_1(old: Memory) -> Memory:
    """Version 1 kept the last 31 SPEs in place of their EWMA."""
    rows, innovations = old.pop("history")
    spe = old.pop("surprise")
    weights = 0.8 ** np.arange(len(spe))[::-1]
    q = np.minimum(spe, 3 * np.quantile(spe, 0.9)) @ weights / weights.sum()
    past = rows[-MAX_LAGS:]
    kept = {name: old[name] for name in ("age", "mode", "rival", "changed") if name in old}
    return kept | {
        "past": past,
        "window": rows,
        "recent": rows[:0],
        "level": np.zeros(rows.shape[1]),
        "level_ages": np.zeros(2),
        "innovations": innovations,
        "q": np.array([q, 0.0]),
        "spe": spe[-ROWS_BEFORE_SPIKE:],
    }
