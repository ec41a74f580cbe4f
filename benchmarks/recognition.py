"""How well known faults are named on the public data sets. docs/faults.md has the protocols.

Run `python -m benchmarks.recognition`, with PCAMON_DATA naming the folder of data sets.
"""

import sys

from monitor.cli.printing import print_table
from testbed.recognition import PROTOCOLS, TARGETS
from testbed.support import DATA


def main():
    if not DATA.is_dir():
        sys.exit(f"the public data sets are not in {DATA}; set PCAMON_DATA")
    rows = [
        [figure, round(float(value), 2), *TARGETS[figure]]
        for protocol in PROTOCOLS
        for figure, value in protocol().items()
    ]
    print_table(["Figure", "Measured", "At least", "At most"], rows)


if __name__ == "__main__":
    main()
