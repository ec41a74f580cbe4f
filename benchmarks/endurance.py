"""The trials of endurance at full length: `python -m benchmarks.endurance`. A broken promise is an error."""

import argparse
import os
import signal
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from testbed import trials
from testbed.live import LiveDaemon


def run(trial, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        live = LiveDaemon(Path(folder))
        try:
            return trial(live, *arguments)
        finally:
            live.stop(signal.SIGKILL)


def kills(times):
    """Most of the time goes on starting Python, so each core has a daemon and a share of the kills."""
    lanes = min(os.cpu_count() or 1, 4, times)
    with ThreadPoolExecutor(lanes) as pool:
        return sum(
            pool.map(lambda lane: run(trials.kills, len(range(lane, times, lanes)), lane), range(lanes))
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog="A size of 0 leaves that trial out.")
    sizes = {"kills": 1000, "malformed": 1_000_000, "reloads": 100, "samples": 20_000_000}
    for name, size in sizes.items():
        parser.add_argument(f"--{name}", type=int, default=size)
    size = parser.parse_args()
    if size.kills:
        published = kills(size.kills)
        print(f"{size.kills:,} kills: {published:,} events published; none lost, repeated or out of order")
    if size.malformed:
        good = run(trials.malformed_messages, size.malformed)
        print(f"{size.malformed:,} malformed messages: all {good:,} good samples scored")
    if size.reloads:
        print(f"{size.reloads:,} reloads: all {run(trials.reloads, size.reloads):,} samples scored")
    if size.samples:
        warm, end = run(trials.memory_growth, size.samples)
        print(f"{size.samples:,} samples: {warm / 1e6:.1f} MB after warm-up, then {end / warm - 1:+.1%}")
        assert end < 1.05 * warm


if __name__ == "__main__":
    main()
