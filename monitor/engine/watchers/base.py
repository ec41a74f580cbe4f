"""What a unit asks of every kind of alarm."""

from collections.abc import Mapping
from typing import ClassVar, Generic, Literal, TypeVar

import msgspec

from monitor.alarms.events import Event, Finding
from monitor.engine.results import ScoredBlock
from monitor.engine.spec import UnitSpec
from monitor.records import Array
from monitor.times import Now

S = TypeVar("S", bound=msgspec.Struct)
# The latest event of each of a unit's active alarms.
Active = Mapping[str, Event]


class Watcher(Generic[S]):
    """Decides the condition of one kind of alarm, and reports each change of it as a finding.

    All that it remembers is in `state`, which it updates in place and a store may save at any time between
    two calls. Any split of a stream into blocks gives the same findings.
    """

    # The alarm's name. A kind with several alarms names them `kind:detail`.
    kind: ClassVar[str]
    # What an active alarm makes of its unit. The first two have the unit's priority; the last is for upkeep.
    category: ClassVar[Literal["alarm", "unwatched", "attention"]]
    state_type: ClassVar[type[msgspec.Struct]]

    def __init__(self, spec: UnitSpec, state: S) -> None:
        self.spec = spec
        self.state = state

    @classmethod
    def alarms(cls, spec: UnitSpec) -> list[str]:
        """Those that it can raise for this unit. With none, the unit does not have this watcher."""
        return [cls.kind]

    @classmethod
    def fresh(cls, spec: UnitSpec, active: Active) -> S:
        """A state with no history, in which the condition of each active alarm still holds."""
        raise NotImplementedError

    @classmethod
    def outlasts_model(cls, spec: UnitSpec, alarm: Event) -> bool:
        """Whether an active alarm still means something under the new model in `spec`."""
        return True

    def on_block(self, block: ScoredBlock, times: Array) -> list[Finding]:
        return []

    def on_silence(self, seconds: float | None, now: Now) -> list[Finding]:
        """Told at each tick how long it is since the last new sample, and told None when one comes."""
        return []

    def on_failure(self, cause: str, now: Now) -> list[Finding]:
        """Scoring raised an exception."""
        return []


class Flag(msgspec.Struct):
    """The state of a watcher that remembers only its condition."""

    active: bool = False


class Stateless(msgspec.Struct):
    """The state of a watcher that remembers nothing."""
