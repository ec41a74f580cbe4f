"""Times and durations as users write and read them."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, NamedTuple

from monitor.errors import InputError

if TYPE_CHECKING:
    from numpy.typing import NDArray

# A step of more than this many periods is a gap: the rows before it are no history for those after.
GAP_PERIODS = 3
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# The year 9999. Epoch milliseconds lie beyond it, so they are refused and not misread.
LAST_TIME = 253_402_300_000.0
_SECONDS = {"d": 86400.0, "h": 3600.0, "m": 60.0, "min": 60.0, "s": 1.0, "ms": 0.001}
_PART = r"(\d+(?:\.\d+)?)\s*(ms|min|[smhd])\s*"


class Now(NamedTuple):
    """The present, as the core is told it."""

    wall: float
    # Never stepped, so silence is measured on it.
    steady: float


def sampling_period(times: "NDArray[Any] | None") -> float | None:
    """The usual step between rows, or None where fewer than half the steps are near it."""
    if times is None or len(times) < 3:
        return None
    steps = times[1:] - times[:-1]
    middle = len(steps) // 2
    steps.partition(middle)
    usual = float(steps[middle])
    if usual <= 0 or (abs(steps - usual) <= usual / 4).mean() < 0.5:
        return None
    return round(usual, 6) or None


def parse_duration(text: str | float) -> float:
    """Seconds in `90`, `30s`, `5m` or `1h30m`."""
    written = str(text).strip().lower()
    if re.fullmatch(r"\d+(\.\d+)?", written):
        written += "s"
    if re.fullmatch(f"(?:{_PART})+", written):
        seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_PART, written))
        if math.isfinite(seconds):
            return seconds
    raise InputError(f"{text!r} is not a duration; write it like 500ms, 30s, 5m, 2h or 7d")


def format_duration(seconds: float) -> str:
    for unit in ("d", "h", "m"):
        if seconds >= 2 * _SECONDS[unit] or seconds == _SECONDS[unit]:
            return f"{round(seconds / _SECONDS[unit], 1):g}{unit}"
    return f"{seconds:.3g}s"


def to_datetime(seconds: float) -> datetime:
    return EPOCH + timedelta(seconds=seconds)


def to_seconds(moment: datetime) -> float:
    """Epoch seconds. A time without a zone is UTC."""
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def read_time(given: Any) -> float:
    """A caller's time as epoch seconds: a number, a datetime, NumPy's datetime64, or RFC 3339 text."""
    if type(given) is float and 0 <= given <= LAST_TIME:
        return given
    seconds = math.nan
    with suppress(TypeError, ValueError):
        # As a plain number, a datetime64 would count nanoseconds or days.
        moment = given.astype("M8[us]").item() if type(given).__name__ == "datetime64" else given
        if isinstance(moment, str):
            # Eight digits are a date.
            is_number = re.fullmatch(r"(?!\d{8}$)\d+(\.\d*)?", moment)
            moment = float(moment) if is_number else datetime.fromisoformat(moment)
        seconds = to_seconds(moment) if isinstance(moment, datetime) else float(moment)
    if not 0 <= seconds <= LAST_TIME:
        raise InputError(f"{given!r} is not a time; give epoch seconds, a datetime or RFC 3339 text")
    return seconds


def format_time(seconds: float) -> str:
    """RFC 3339, in UTC."""
    return to_datetime(seconds).isoformat().replace("+00:00", "Z")


def to_samples(length: int | str, period: float | None, name: str) -> int:
    """A length of time, given as a number of samples or as a duration."""
    if isinstance(length, int):
        samples = length
    elif period:
        samples = math.ceil(round(parse_duration(length) / period, 6))
    else:
        raise InputError(
            f"{name}: the model has no sampling period, so give a number of samples, not {length}"
        )
    if not 0 <= samples <= 1_000_000:
        raise InputError(f"{name}: {length} is not between 0 and 1,000,000 samples")
    return samples
