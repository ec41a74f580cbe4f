"""Batch monitoring on the public data sets, beside process-improve. docs/batches.md has the protocols.

Run `python -m benchmarks.batches` with the `bench` extra, and PCAMON_DATA naming the folder of data sets.
"""

import sys

from benchmarks.peers.process_improve_batches import ProcessImprove
from monitor.cli.printing import print_table
from testbed.batches import PROTOCOLS, TARGETS, Pcamon, branching, meets_target
from testbed.support import DATA


def main():
    if not DATA.is_dir():
        sys.exit(f"the public data sets are not in {DATA}; set PCAMON_DATA")
    ours, theirs = (
        {figure: round(float(value), 3) for protocol in PROTOCOLS for figure, value in protocol(kind).items()}
        for kind in (Pcamon, ProcessImprove)
    )
    ours |= branching()
    rows = [
        [
            figure,
            *bounds,
            "" if meets_target(figure, ours[figure]) else "MISSED",
            ours[figure],
            theirs.get(figure),
        ]
        for figure, bounds in TARGETS.items()
    ]
    print_table(["Figure", "At least", "At most", "", "pcamon", "process-improve"], rows)


if __name__ == "__main__":
    main()
