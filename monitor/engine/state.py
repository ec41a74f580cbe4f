"""All that a unit remembers. A reload carries it over, and a store saves it."""

from typing import Any

import msgspec

from monitor.alarms.events import Event, Suspect
from monitor.alarms.load import AlarmLoad
from monitor.engine.ingest.feed import FeedState
from monitor.engine.ingest.order import Position
from monitor.engine.naming import Naming
from monitor.engine.recognition import RecognitionState
from monitor.engine.scorer import ScorerState
from monitor.engine.watchers import WATCHERS

# A field for each kind of watcher, so that a stored state is checked as it is read. None is a fresh one.
WatcherStates: Any = msgspec.defstruct(
    "WatcherStates", [(watcher.kind, watcher.state_type | None, None) for watcher in WATCHERS]
)


class EngineState(msgspec.Struct, kw_only=True):
    """The part that holds for one spec's identity only."""

    identity: str
    scorer: ScorerState
    feed: FeedState = msgspec.field(default_factory=FeedState)
    watchers: WatcherStates = msgspec.field(default_factory=WatcherStates)
    recognition: RecognitionState | None = None


class IncidentPart(msgspec.Struct):
    """One unit's part in an incident, from when its process alarm first rose to when it last cleared."""

    incident: str
    # The incident's place among those of its area.
    number: int
    onset: float
    raised: float
    # When it was raised: the worst statistic over its limit, and the suspects.
    ratio: float
    suspects: list[Suspect]
    cleared: float | None = None


class UnitState(msgspec.Struct, kw_only=True):
    # The id of the model last in use, if any.
    model: str | None = None
    # The latest event of each alarm that is not normal.
    alarms: dict[str, Event] = {}
    # The last event of each alarm that has been raised, and is normal again.
    ended: dict[str, Event] = {}
    load: AlarmLoad = msgspec.field(default_factory=AlarmLoad)
    stopped: bool = False
    position: Position = msgspec.field(default_factory=Position)
    engine: EngineState | None = None
    # Of an alarm that was named before it had the samples for a full episode.
    naming: Naming | None = None
    # The latest is last.
    incidents: list[IncidentPart] = []

    @property
    def active_alarms(self) -> dict[str, Event]:
        return {name: event for name, event in self.alarms.items() if event.active}

    def rebase(self, steady: float) -> None:
        """Start each wait again from `steady`. A stored state was timed on another steady clock."""
        if held := self.position.off_clock:
            held.since = held.paced_at = steady
        if jump := self.position.jump:
            jump.since = steady
        for row in self.engine.feed.joiner.open if self.engine else ():
            row.since = steady
