"""What a unit asks of every kind of alarm."""

from collections.abc import Mapping
from typing import ClassVar, Generic, Literal, TypeVar

import msgspec
import numpy as np

from monitor.alarms.events import Event, Finding
from monitor.engine.ingest.feed import Reception
from monitor.engine.results import BAD, ScoredBlock
from monitor.engine.spec import UnitSpec
from monitor.records import Array, Mask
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
    def inherit(cls, spec: UnitSpec, fresh: S, old: S) -> None:
        """After a change of the unit's models or config: move what still holds from `old` into `fresh`."""

    @classmethod
    def outlasts_model(cls, spec: UnitSpec, alarm: Event) -> bool:
        """Whether an active alarm still means something under the new model in `spec`."""
        return True

    def on_block(self, block: ScoredBlock, times: Array) -> list[Finding]:
        return []

    def on_reception(self, reception: Reception, now: Now) -> list[Finding]:
        """Told at each tick, and whenever samples have arrived, whether or not they are to be scored."""
        return []

    def on_failure(self, cause: str, now: Now) -> list[Finding]:
        """Scoring raised an exception."""
        return []


def bad_rows(block: ScoredBlock) -> Mask:
    bad: Mask = np.frombuffer(block.quality, np.uint8) == ord(BAD)
    return bad


class Flag(msgspec.Struct):
    """The state of a watcher that remembers only its condition."""

    active: bool = False


class Stateless(msgspec.Struct):
    """The state of a watcher that remembers nothing."""
