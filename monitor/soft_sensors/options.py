"""What a user can choose about a soft sensor, checked before any work is done."""

from dataclasses import dataclass
from datetime import timedelta

from monitor.errors import InputError
from monitor.records import name_some
from monitor.soft_sensors.lab import BIAS_GAIN, lab_delay_seconds
from monitor.stats.components import parse_rule

METHODS = ("pls", "pcr", "mlr", "cls", "network")
MAX_HIDDEN_UNITS = 50


@dataclass(frozen=True, kw_only=True)
class Options:
    method: str = "pls"
    # A number, "cv" for the best PRESS up to `max_components`, or a rule on the inputs' eigenvalues.
    components: int | str = "cv"
    max_components: int = 20
    scale: str = "auto"
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    # "loo", "blocked" or a number of shuffled folds. None chooses what suits the data.
    cv: str | int | None = None
    # A number, or "auto".
    lags: int | str = 0
    # How long after its sample was taken a target's value is stamped.
    lab_delay: str | timedelta | float = 0.0
    # The share of the remaining error that each lab result takes off the estimate.
    bias_gain: float = BIAS_GAIN
    # The share of rows, at the end, that is kept out of the fit to test it.
    test_share: float = 0.0
    # The rest are for the network.
    hidden: int = 5
    min_share: float | None = None
    decay: float = 1e-3
    seed: int = 0

    @property
    def rule(self) -> str:
        return parse_rule(self.components)

    @property
    def fixed_lags(self) -> int:
        """0 where they are yet to be chosen."""
        return 0 if self.lags == "auto" else int(self.lags)

    @property
    def delay_seconds(self) -> float:
        return lab_delay_seconds(self.lab_delay)

    def __post_init__(self) -> None:
        lab_delay_seconds(self.lab_delay)
        folds = str(self.cv)
        sized = self.rule != "cv"
        rules = [
            (self.method in METHODS, f"there is no method {self.method!r}; choose from {name_some(METHODS)}"),
            (
                self.cv in (None, "loo", "blocked") or (folds.isdecimal() and int(folds) >= 2),
                f"--cv takes loo, blocked or a number of folds from 2 up, not {self.cv!r}",
            ),
            (not sized or self.method not in ("mlr", "cls"), f"{self.method} has no components to choose"),
            (self.max_components >= 1, "--max-components must be 1 or more"),
            (
                self.lags == "auto" or str(self.lags).isdecimal(),
                f"--lags must be 0 or more, or auto, not {self.lags}",
            ),
            (0 <= self.bias_gain <= 1, f"--bias-gain must be from 0 to 1, not {self.bias_gain}"),
            (0 <= self.test_share < 1, f"--test-share must be from 0 to below 1, not {self.test_share}"),
            (1 <= self.hidden <= MAX_HIDDEN_UNITS, f"--hidden must be from 1 to {MAX_HIDDEN_UNITS}"),
            (self.min_share is None or 0 < self.min_share < 1, "--min-share must be between 0 and 1"),
            (self.min_share is None or self.method == "network", "--min-share is for --method network"),
            (self.min_share is None or not sized, "give --components or --min-share, not both"),
            (0 <= self.decay < float("inf"), f"--decay must be 0 or more, not {self.decay}"),
            (self.seed >= 0, f"--seed must be 0 or more, not {self.seed}"),
        ]
        for holds, complaint in rules:
            if not holds:
                raise InputError(complaint)
