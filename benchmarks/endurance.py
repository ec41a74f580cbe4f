"""The trials of endurance at full length: `python -m benchmarks.endurance`. A broken promise is an error."""

import signal
import tempfile
from pathlib import Path

from testbed import trials
from testbed.live import LiveDaemon


def run(trial, size):
    with tempfile.TemporaryDirectory() as folder:
        live = LiveDaemon(Path(folder))
        try:
            return trial(live, size)
        finally:
            live.stop(signal.SIGKILL)


def main():
    print(f"50 kills: {run(trials.kills, 50):,} events published; none lost, repeated or out of order")
    print(f"100,000 malformed messages: all {run(trials.malformed_messages, 100_000):,} good samples scored")
    print(f"100 reloads: all {run(trials.reloads, 100):,} samples scored")
    warm, end = run(trials.memory_growth, 20_000_000)
    print(f"20 million samples: {warm / 1e6:.1f} MB after warm-up, then {end / warm - 1:+.1%}")
    assert end < 1.05 * warm


if __name__ == "__main__":
    main()
