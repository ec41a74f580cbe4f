"""False rates, detection and diagnosis on the public data sets. docs/detection.md has the protocols.

Run `python -m benchmarks.detection`, with PCAMON_DATA naming the folder of data sets.
"""

import sys

from monitor.cli.printing import print_table
from monitor.detectors import METHODS
from testbed.detection import PROTOCOLS, TARGETS, meets_target
from testbed.support import DATA

RECIPES = {method: {"method": method} for method in METHODS} | {
    "textbook PCA": {"method": "classic", "limits": "textbook"}
}


def verdict(figure, value):
    """The target, and whether it is met."""
    least, most, _ = TARGETS[figure]
    if least is None and most is None:
        return "", ""
    target = f"at most {most}" if least is None else f"at least {least}"
    return target, "met" if meets_target(figure, value) else "MISSED"


def main():
    if not DATA.is_dir():
        sys.exit(f"the public data sets are not in {DATA}; set PCAMON_DATA")
    results = {
        name: {figure: value for protocol in PROTOCOLS for figure, value in protocol(options).items()}
        for name, options in RECIPES.items()
    }
    rows = [
        [
            figure,
            *verdict(figure, results["dynamic"][figure]),
            *(round(float(result[figure]), 1 if "%" in figure else 3) for result in results.values()),
            published,
        ]
        for figure, (_, _, published) in TARGETS.items()
    ]
    print_table(["Figure", "Target", "", *RECIPES, "published"], rows)


if __name__ == "__main__":
    main()
