"""Named episodes of faults: the content of a library file. It holds rows, and nothing of any model."""

import msgspec
import numpy as np

from monitor.alarms.events import UNKNOWN
from monitor.errors import InputError
from monitor.records import RECORDED_FLAGS, Array, Table, name_some, tag_key

MIN_ROWS, MAX_ROWS = 60, 100_000
MAX_NAME, MAX_NOTE = 100, 2000


class EpisodeError(InputError):
    """Nothing can be learned from an episode. The text says why."""


class FaultEpisode(msgspec.Struct, kw_only=True):
    tags: list[str]
    # In engineering units. NaN is a missing value.
    values: Array
    times: Array | None = None
    # Each tag's normal level at the time, so that the episode still holds once the plant runs at others.
    # Where this is None or NaN, the level is that of the model in use.
    levels: Array | None = None

    def __post_init__(self) -> None:
        rows, width = len(self.values), len(self.tags)
        shapes = ((self.values, (rows, width)), (self.times, (rows,)), (self.levels, (width,)))
        if any(it is not None and (it.shape != shape or it.dtype != np.float64) for it, shape in shapes):
            raise ValueError("an episode's tags, rows and times do not match")

    @classmethod
    def of(cls, table: Table) -> "FaultEpisode":
        values = np.where(np.isinf(table.values), np.nan, table.values)
        present = ~np.isnan(values) & ~np.isin(table.tags, RECORDED_FLAGS)
        check_length(int(present.any(axis=1).sum()))
        if len(values) > MAX_ROWS:
            raise EpisodeError(
                f"the episode has {len(values):,} rows, and a library takes {MAX_ROWS:,}; "
                "choose its first hours with --from and --to"
            )
        columns = np.flatnonzero(present.any(axis=0)).tolist()
        return cls(tags=[table.tags[at] for at in columns], values=values[:, columns], times=table.times)

    def repeats(self, other: "FaultEpisode") -> bool:
        """Whether the two begin with the same rows, as two cuts of one event do."""
        rows = min(len(self.values), len(other.values))
        return self.tags == other.tags and np.array_equal(self.values[:rows], other.values[:rows], True)


class Fault(msgspec.Struct):
    name: str
    # What to do about it, in the user's words.
    note: str | None = None
    episodes: list[FaultEpisode] = []

    def last_kept(self) -> str:
        return f"{len(self.episodes[-1].values):,} rows are episode {len(self.episodes)} of {self.name}"


class Library(msgspec.Struct):
    faults: list[Fault] = []

    def find(self, name: str) -> Fault | None:
        """Letter case and stray spaces do not count."""
        return next((it for it in self.faults if tag_key(it.name) == tag_key(" ".join(name.split()))), None)

    def get(self, name: str) -> Fault:
        if (fault := self.find(name)) is None:
            known = name_some([it.name for it in self.faults])
            raise InputError(f"the library has no fault {name!r}; it has {known}")
        return fault

    def add(self, name: str, episode: FaultEpisode, note: str | None = None) -> Fault:
        """It takes the place of an earlier cut of the same event. A note replaces the fault's old one."""
        fault = self.find(name) or Fault(checked_name(name))
        for other in self.faults:
            if other is not fault and any(map(episode.repeats, other.episodes)):
                raise EpisodeError(f"the library has these rows as {other.name!r}; remove that first")
        if note is not None:
            fault.note = checked_note(note)
        if not fault.episodes:
            self.faults.append(fault)
        fault.episodes = [*(it for it in fault.episodes if not episode.repeats(it)), episode]
        return fault

    def withdraw(self, episode: FaultEpisode, unless_named: str) -> None:
        """Forget the episode under any other name. A fault that is left with none goes too."""
        named = self.find(unless_named)
        for fault in self.faults:
            fault.episodes = [it for it in fault.episodes if fault is named or not episode.repeats(it)]
        self.faults = [it for it in self.faults if it.episodes]

    def remove(self, name: str, number: int | None = None) -> None:
        """A whole fault, or one of its episodes, counted from 1."""
        fault = self.get(name)
        if number is not None:
            if not 1 <= number <= len(fault.episodes):
                raise InputError(f"{fault.name!r} has no episode {number}; it has {len(fault.episodes)}")
            del fault.episodes[number - 1]
        if number is None or not fault.episodes:
            self.faults = [it for it in self.faults if it is not fault]


def check_length(rows: int, counted: str = "rows") -> None:
    if rows < MIN_ROWS:
        raise EpisodeError(f"the episode is too short: it has {rows} {counted}, and needs {MIN_ROWS}")


def checked_name(name: str) -> str:
    name = " ".join(name.split())
    if not 0 < len(name) <= MAX_NAME or not name.isprintable():
        raise InputError(f"a fault's name must be 1 to {MAX_NAME} printable characters")
    if tag_key(name) == UNKNOWN:
        raise InputError(f"{UNKNOWN!r} is what an alarm says when it resembles no fault; choose another name")
    return name


def checked_note(note: str) -> str | None:
    if len(note) > MAX_NOTE:
        raise InputError(f"a fault's note can have {MAX_NOTE:,} characters, and this has {len(note):,}")
    return note.strip() or None
