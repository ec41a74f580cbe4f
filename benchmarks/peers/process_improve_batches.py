"""process-improve's online multiway PCA, behind the methods that testbed.batches asks of a monitor."""

import numpy as np
import pandas as pd
from process_improve.batch import BatchMonitor, BatchPCA

COMPONENTS, IN_A_ROW = 3, 3
_COUNTERS = ("batch", "ClockTime")


class ProcessImprove:
    """It needs batches of one length, so each is stretched to the median. That uses the batch's future."""

    def __init__(self, tables, phase):
        self.tags = [tag for tag in tables[0].tags if tag not in (*_COUNTERS, phase)]
        self.length = int(np.median([len(table.values) for table in tables]))
        batches = {number: self._stretched(table) for number, table in enumerate(tables)}
        self.monitor = BatchMonitor(BatchPCA(COMPONENTS).fit(batches)).fit(batches)

    def alarm(self, batch):
        """At its default 99% for each sample, with pcamon's on-delay."""
        found = self.monitor.monitor(self._stretched(batch))
        over = np.asarray(found.t2_alarm) | np.asarray(found.spe_alarm)
        alarm = np.convolve(over, np.ones(IN_A_ROW))[: self.length] == IN_A_ROW
        return alarm[np.linspace(0, self.length - 1, len(batch.values)).round().astype(int)]

    def is_overlong(self, batch):
        """It does not judge lengths."""
        return False

    def _stretched(self, table):
        values = table.arranged(self.tags)
        places, rows = np.linspace(0, len(values) - 1, self.length), np.arange(len(values))
        return pd.DataFrame(
            {tag: np.interp(places, rows, own) for tag, own in zip(self.tags, values.T, strict=True)}
        )
