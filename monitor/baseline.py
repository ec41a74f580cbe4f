"""All that training learned about a unit's normal operation: the content of a monitor's model file."""

from functools import cached_property
from numbers import Real

import msgspec
import numpy as np
from msgspec.structs import force_setattr

from monitor.alarms.delay import AlarmRule
from monitor.alarms.running import Running
from monitor.batch.detector import BatchDetector
from monitor.detectors import AnyDetector
from monitor.detectors.modal import Modal
from monitor.errors import InputError
from monitor.records import Array, TagIndex, tag_key
from monitor.stats.components import parse_rule
from monitor.times import parse_duration

MAX_MODES = 20
# The share of good batches that raise no alarm, unless another is asked for.
BATCH_CONFIDENCE = 0.95
# The longest hold of a tag that may rest for as long as a mode lasts.
ENDLESS_HOLD = 1e12


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """The options that training was given."""

    method: str = "dynamic"
    components: int | str | None = None
    limits: str = "calibrated"
    confidence: float = 0.99
    # Its share of the false alarms that one monitor is allowed, where it is one of an area's.
    alarm_share: float = 1.0
    # Names or patterns. With no `include`, every tag is included.
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    gaps: str = "fill"
    keep_upsets: bool = False
    # Whether to learn from the rows that a recording has in alarm.
    new_normal: bool = False
    # Comparisons that hold while the unit runs, and how long it takes to settle after a start.
    running: tuple[str, ...] = ()
    settle: float | str | None = None
    # A number or "auto". With neither this nor a mode tag, modes are told apart only where they are plain.
    modes: int | str | None = None
    mode_tag: str | None = None
    # The columns that name each row's batch and its phase.
    batch: str | None = None
    phase: str | None = None

    def __post_init__(self) -> None:
        """Check each option and give it its one spelling."""
        for name, choices in (("limits", ("calibrated", "textbook")), ("gaps", ("fill", "drop"))):
            if getattr(self, name) not in choices:
                raise InputError(f"{name} cannot be {getattr(self, name)!r}; choose {' or '.join(choices)}")
        if not (isinstance(self.confidence, Real) and 0.5 <= self.confidence <= 0.999999):
            raise InputError(
                f"confidence cannot be {self.confidence!r}; give a share from 0.5 to 0.999999, such as 0.99"
            )
        if not (isinstance(self.alarm_share, Real) and 0 < self.alarm_share <= 1):
            raise InputError(f"alarm_share cannot be {self.alarm_share!r}; give a share above 0 and up to 1")
        for name in ("keep_upsets", "new_normal"):
            force_setattr(self, name, bool(getattr(self, name)))
        for name in ("include", "exclude", "running"):
            given = getattr(self, name) or ()
            force_setattr(self, name, (given,) if isinstance(given, str) else tuple(map(str, given)))
        Running.parse(self.running)
        if self.components is not None:
            force_setattr(self, "components", parse_rule(self.components))
        if self.settle is not None:
            force_setattr(self, "settle", parse_duration(self.settle))
            if not self.running:
                raise InputError("settle counts from a start; also give running, such as 'FEED > 5'")
        if self.modes is not None:
            if self.mode_tag is not None:
                raise InputError("the mode tag says how many modes there are; give it or modes, not both")
            force_setattr(self, "modes", _parse_modes(self.modes))
        if self.mode_tag is not None:
            force_setattr(self, "mode_tag", str(self.mode_tag))
        if self.batch is not None:
            self._check_batch_options()
        elif self.phase is not None:
            raise InputError("a phase is part of a batch; also give batch, the column that names it")

    def _check_batch_options(self) -> None:
        plain = Settings()
        for name in ("method", "components", "limits", "gaps", "running", "modes", "mode_tag"):
            if getattr(self, name) not in (getattr(plain, name), "batch"):
                raise InputError(f"{name} is for a continuous unit; leave it out when giving batch")
        if self.phase is not None and tag_key(self.phase) == tag_key(str(self.batch)):
            raise InputError(f"{self.phase} cannot name both the batch and its phase")
        force_setattr(self, "method", "batch")


def _parse_modes(given: int | str) -> int | str:
    word = str(given).strip().lower()
    if word not in ("auto", *map(str, range(1, MAX_MODES + 1))):
        raise InputError(f"modes cannot be {given!r}; give auto or a number from 1 to {MAX_MODES}")
    return word if word == "auto" else int(word)


class Upset(msgspec.Struct, frozen=True):
    """A period of the training data that was set aside. Rows count from 1, and both ends are in it."""

    first_row: int
    last_row: int
    start: float | None
    end: float | None
    # The tag that was farthest from normal.
    tag: str


class ModeSummary(msgspec.Struct, frozen=True):
    """One operating mode's part of the training data."""

    name: str
    rows: int
    visits: int
    components: int
    # The tags that most set it apart from the other modes.
    distinguishing_tags: list[str] = msgspec.field(name="marks")


class BatchSummary(msgspec.Struct, frozen=True):
    """One batch of the training data."""

    name: str
    samples: int
    # Its worst lasting statistic over the limit, under a model that had not seen it.
    peak: float
    # Why it was set aside, if it was.
    unusual: str | None = None


class Summary(msgspec.Struct, frozen=True, kw_only=True):
    """What training did, for people to read. Scoring needs none of it."""

    fingerprint: str
    trained_at: float
    rows_read: int
    rows_used: int
    # The times of the first and last row used.
    start: float | None = None
    end: float | None = None
    # Rows by the reason that they were not used, and columns with the reason.
    rows_left_out: dict[str, int] = {}
    set_aside: dict[str, str] = {}
    values_filled: int = 0
    upsets: list[Upset] = []
    # Empty where one monitor covers all the rows.
    modes: list[ModeSummary] = []
    # Of the correlation matrix: every eigenvalue, and a column of loadings for each component kept.
    # With several modes, the commonest one's.
    eigenvalues: Array = msgspec.field(default_factory=lambda: np.empty(0))
    loadings: Array = msgspec.field(default_factory=lambda: np.empty((0, 0)))
    # What to expect of normal operation. Alarms per day need a sampling period.
    false_rate: float | None = None
    alarms_per_day: float | None = None
    # Whether the data was too short to confirm those two.
    too_short: bool = False
    notes: list[str] = []
    # For a model of batches, whose `false_rate` is a share of them.
    batches: list[BatchSummary] = []

    @property
    def components(self) -> int:
        return int(self.loadings.shape[1])

    @property
    def commonest_mode(self) -> int:
        return int(np.argmax([mode.rows for mode in self.modes] or [0]))


class Baseline(msgspec.Struct, tag_field="kind", tag="monitor", kw_only=True, dict=True):
    # Every numeric column of the training data, in its order: an array to score follows these.
    columns: list[str]
    # The detector's tags, in its order.
    tags: list[str]
    units: dict[str, str] = {}
    detector: AnyDetector | Modal | BatchDetector
    # Seconds between samples; None where the rows had no times or no steady clock.
    period: float | None
    # Tags that never moved, with their values.
    constants: dict[str, float] = {}
    # For each of `tags`, the most samples in a row on which it had one value.
    longest_holds: Array
    rule: AlarmRule = AlarmRule()
    running: Running | None = None
    settings: Settings
    summary: Summary

    def __post_init__(self) -> None:
        if not self.detector.means.shape == self.longest_holds.shape == (len(self.tags),):
            raise ValueError("the tags do not match the detector")
        batches = len(self.detector.batch_scores) if isinstance(self.detector, BatchDetector) else 0
        if batches != len(self.summary.batches) or bool(batches) != bool(self.settings.batch):
            raise ValueError("the detector does not match the settings")
        if not set(self.inputs) <= set(self.columns):
            raise ValueError("a tag is not among the columns")
        if self.period is not None and not 0 < self.period < np.inf:
            raise ValueError("the period must be finite and above 0")
        if not np.isfinite([*self.longest_holds, *self.constants.values()]).all():
            raise ValueError("holds and constants must be finite")

    @property
    def monitors(self) -> tuple[AnyDetector, ...]:
        """One for each operating mode."""
        return self.detector.members if isinstance(self.detector, Modal) else (self.detector,)

    def project(self, values: Array) -> Array:
        """Rows of `tags` as scores on the principal components."""
        return (values - self.detector.means) / self.detector.stds @ self.summary.loadings

    @cached_property
    def detectable_shifts(self) -> list[Array]:
        """Those of each of `monitors`."""
        return [monitor.detectable_shifts() for monitor in self.monitors]

    @cached_property
    def texts(self) -> dict[str, dict[float, str]]:
        """The tags whose values may be text, as `Table.texts` has them: those of modes and batches."""
        if self.batch_tags:
            return {tag: {} for tag in self.batch_tags}
        at = TagIndex(self.inputs).find(self.settings.mode_tag)
        if at is None:
            return {}
        modes = self.detector
        return {
            self.inputs[at]: dict(zip(modes.codes, modes.names, strict=True))
            if isinstance(modes, Modal)
            else {}
        }

    @cached_property
    def batch_tags(self) -> list[str]:
        """The column that names the batch, then that of the phase. None for a continuous unit."""
        given = [tag for tag in (self.settings.batch, self.settings.phase) if tag]
        return [self.columns[at] for at in TagIndex(self.columns).columns(given)]

    @cached_property
    def inputs(self) -> list[str]:
        """Every tag that scoring reads; the detector's come first."""
        running = self.running.tags if self.running else []
        return list(dict.fromkeys([*self.tags, *self.constants, *self.batch_tags, *running]))
