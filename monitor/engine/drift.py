"""A lasting change that the process alarm has handed over: its tags, and when they have returned."""

import msgspec
import numpy as np
from msgspec.structs import replace

from monitor.alarms.delay import AlarmRule
from monitor.alarms.events import Suspect
from monitor.baseline import Baseline
from monitor.engine.levels import Levels, column_medians
from monitor.engine.views import View, least_ratios
from monitor.records import Array

# Tags have not returned while their new levels fit this much better than the old.
_STILL_OFF = 0.8
# What a normal sample counts towards the off-delay of a drift, where it fits the new levels as well.
WEAK_RETURN = 0.125


class Drift(msgspec.Struct):
    levels: Levels
    suspects: list[Suspect]
    onset: float
    # Samples within the limits that it takes to clear, and how many there have been.
    off_delay: float
    returned: float = 0.0

    def name_also(self, suspects: list[Suspect]) -> None:
        named = {it.tag for it in self.suspects}
        self.suspects = self.suspects + [it for it in suspects if it.tag not in named]

    def clearing_row(self, rule: AlarmRule, normal: list[View], drifted: View) -> int:
        """The row on which all its tags have been back for long enough, or the block's length."""
        rest, reading = slice(drifted.first, None), drifted.reading
        ratios = least_ratios(normal)[rest]
        unwidened = np.fmax.reduce(reading.statistics / reading.limits * self.levels.widening, axis=1)
        back = (ratios <= 1 - rule.deadband) & (unwidened >= _STILL_OFF * ratios)
        judged = np.flatnonzero(~np.isnan(ratios) & ~drifted.lacks(self.suspects, rest))
        # A running sum, which starts again at each sample that is not back.
        gained = np.cumsum(np.where(unwidened > 1, 1.0, WEAK_RETURN)[judged])
        evidence = gained - np.maximum.accumulate(np.where(back[judged], -self.returned, gained))
        if len(enough := np.flatnonzero(evidence >= self.off_delay)):
            return drifted.first + judged.item(enough[0])
        self.returned = evidence.item(-1) if len(judged) else self.returned
        return len(drifted.ratios)

    def less_returned(self, rule: AlarmRule, suspects: list[Suspect], normal: View) -> "Drift | None":
        """What is left of it, if all these suspects are drifted tags that are over halfway back."""
        away = dict(zip(normal.block.baseline.tags, self.levels.offsets - normal.offsets, strict=True))
        back = [it.tag for it in suspects if abs(away[it.tag] + it.offset) < abs(away[it.tag]) / 2]
        if not back or len(back) < len(suspects):
            return None
        offsets = np.where(normal.columns(back), normal.offsets, self.levels.offsets)
        rest = replace(self, levels=Levels(offsets, self.levels.widening), returned=0.0)
        if still_off := [it for it in self.suspects if it.tag not in back]:
            return replace(rest, suspects=still_off)
        # It stands until the normal levels are seen to fit.
        return replace(rest, off_delay=rule.off_delay * WEAK_RETURN)


def drifted_tags(baseline: Baseline, offsets: Array, normal: Array, window: Array) -> list[Suspect]:
    """Those whose `offsets` are not the `normal` ones, the farthest first."""
    away = offsets - normal
    away[np.abs(away) <= np.abs(normal) / 2] = 0.0
    values = column_medians(window, baseline.detector.means + offsets)
    tags, units = baseline.tags, baseline.units
    return [
        Suspect(tags[at], values.item(at), values.item(at) - away.item(at), units=units.get(tags[at]))
        for at in np.argsort(-np.abs(away) / baseline.detector.stds)[: np.count_nonzero(away)].tolist()
    ]
