"""The alarm event, as it is journaled and published."""

from datetime import datetime
from typing import Literal

import msgspec

State = Literal["normal", "unacknowledged", "acknowledged", "returned-unacknowledged", "shelved"]
Priority = Literal["low", "medium", "high", "urgent"]
Severity = Literal["minor", "major", "critical"]
Verdict = Literal["false", "real"]
# In place of a fault's name, where an alarm resembles none that is known.
UNKNOWN = "unknown"


class Statistic(msgspec.Struct, frozen=True):
    value: float
    limit: float

    @property
    def ratio(self) -> float:
        return self.value / self.limit


class Suspect(msgspec.Struct, frozen=True, omit_defaults=True):
    tag: str
    # None for a dead tag.
    value: float | None
    expected: float | None = None
    share: float | None = None
    # The engineering unit of `value` and `expected`.
    units: str | None = None

    @property
    def offset(self) -> float:
        return 0.0 if self.value is None or self.expected is None else self.value - self.expected

    def deviation(self) -> str:
        """In words, such as "TI104 is 0.8 °C higher than expected"."""
        if not self.offset:
            return f"{self.tag} is unsteady"
        amount = " ".join(filter(None, [f"{float(f'{abs(self.offset):.2g}'):g}", self.units]))
        return f"{self.tag} is {amount} {'higher' if self.offset > 0 else 'lower'} than expected"


class Resemblance(msgspec.Struct, frozen=True):
    """The known fault that a process alarm looks like."""

    fault: str = UNKNOWN
    similarity: float | None = None
    note: str | None = None


BATCH_VERDICTS = ("good", "abnormal", "overlong", "incomplete")


class BatchOutcome(msgspec.Struct, frozen=True):
    # One of BATCH_VERDICTS.
    verdict: str
    # How many were judged.
    samples: int
    # Its place on the score plot.
    scores: list[float]


class Event(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One change to one alarm. An alarm's latest event is also its present state."""

    # Given by the journal; 0 until then.
    id: int
    unit: str
    alarm: str
    event: str
    state: State
    active: bool
    time: datetime
    priority: Priority
    model: str
    message: str
    statistics: dict[str, Statistic]
    suspects: list[Suspect]
    severity: Severity | None = None
    mode: str | None = None
    # When the alarm was last raised.
    since: datetime | None = None
    # When its condition ended, if it has.
    ended: datetime | None = None
    # When the change behind it began, dated back from the alarm.
    onset: datetime | None = None
    # Of a process alarm whose unit has a library: the known fault that it resembles, or `unknown`.
    fault: str | None = None
    fault_similarity: float | None = None
    fault_note: str | None = None
    # The operator behind an acknowledgement or a shelf, their reason, and the shelf's end.
    by: str | None = None
    reason: str | None = None
    until: datetime | None = None
    # The batch that was running, and on the event that ends it, how it went.
    batch: str | None = None
    outcome: BatchOutcome | None = None
    # Of a process alarm whose unit is in an area.
    area: str | None = None
    incident: str | None = None
    # The incident's first unit by onset, as far as was known at this event.
    first_seen_in: str | None = None
    # What an operator found the alarm to be. It stands until the alarm asks for attention again.
    verdict: Verdict | None = None
    # The fault that they said it was, until it next rises.
    named_fault: str | None = None

    @property
    def kind(self) -> str:
        """The alarm's name, less any target: `soft_sensor` for `soft_sensor:Kappa`."""
        return self.alarm.partition(":")[0]

    @property
    def resembles(self) -> str | None:
        """In words. It is never more than a likeness."""
        return None if self.fault in (None, UNKNOWN) else f"resembles: {self.fault}"

    def summary(self) -> str:
        """The event in one line, for people."""
        actor = f" by {self.by}" if self.by else ""
        if self.verdict and self.event == "acknowledged":
            actor += f" as {self.verdict}" + (f" ({self.named_fault})" if self.named_fault else "")
        detail = (
            self.reason
            if self.event in ("acknowledged", "shelved", "unshelved", "accepted")
            else "; ".join(filter(None, [self.message, self.resembles]))
        )
        return f"{self.unit} {self.alarm} {self.event}{actor}".lstrip() + (f": {detail}" if detail else "")


class Finding(msgspec.Struct, frozen=True):
    """A change of condition: an alarm's has begun, ended or altered."""

    alarm: str
    active: bool
    time: float
    message: str
    statistics: dict[str, Statistic] = {}
    suspects: list[Suspect] = []
    severity: Severity | None = None
    mode: str | None = None
    # Whether an alarm that is already active should ask for attention again.
    worse: bool = False
    onset: float | None = None
    # What an alarm that rises is said to resemble.
    fault: str | None = None


def severity_of(ratio: float) -> Severity:
    """From how many times its limit the worst statistic is."""
    return "critical" if ratio >= 5 else "major" if ratio >= 2 else "minor"
