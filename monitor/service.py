"""The running daemon, as the web server sees it."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from monitor.alarms.actions import OperatorAction
from monitor.alarms.events import Event
from monitor.config import Config
from monitor.engine.unit import Unit
from monitor.inputs.source import InputStatus
from monitor.outputs.base import Output
from monitor.plant.incidents import Incidents
from monitor.storage.store import Store
from monitor.times import Now

T = TypeVar("T")


@dataclass
class Health:
    rejected: Counter[str] = field(default_factory=Counter)
    # By result: `ok` or `failed`.
    reloads: Counter[str] = field(default_factory=Counter)
    reload_problem: str | None = None
    # Since when, on the steady clock, messages have been left waiting after each batch.
    behind_since: float | None = None


class Service(Protocol):
    """Its properties and `health` may be used only within `call`; the rest from any thread."""

    config: Config
    store: Store
    health: Health

    @property
    def units(self) -> Mapping[str, Unit]: ...

    @property
    def incidents(self) -> Incidents: ...

    @property
    def inputs(self) -> Sequence[InputStatus]: ...

    @property
    def outputs(self) -> list[Output]: ...

    def call(self, work: Callable[[Now], T]) -> T:
        """Run brief work between two batches of the loop. Raises TimeoutError if the loop is stuck."""

    def act(self, unit: str, action: OperatorAction) -> Event:
        """Have an operator's action applied by whoever serves the unit. Gives its event, with its id."""

    def apply(self, unit: str, action: OperatorAction) -> Event:
        """Apply it to one of `units`, and commit its event. Raises KeyError for no such unit or alarm."""
