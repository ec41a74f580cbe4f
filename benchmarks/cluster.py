"""Workers on NATS at full size: the drill on three servers, then what a worker's CPU second buys.

Run it as `python -m benchmarks.cluster`. It fails if the drill changes any event.
"""

import os
import signal
import tempfile
import time
from itertools import count, zip_longest
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import click
import msgspec
import psutil

from monitor.cluster.shard import Shard
from monitor.cluster.streams import BUCKET_STREAM
from testbed import drill, plant
from testbed.fleet import Fleet, cpu_seconds, wait_until_scored

_LIVE_ROUNDS = 15
_BACKLOG_ROUNDS = 100
_BLOCK_ROWS = 500
_IDLE_SECONDS = 10


def run_drill(folder: Path, units: int, samples: int) -> None:
    expected = drill.undisturbed(folder / "calm", units, samples)
    events, take_over = drill.disturbed(folder / "storm", units, samples, checkpoint_every="30s")
    pairs = zip_longest(drill.by_unit(expected), drill.by_unit(events))
    changed = [(before, after) for before, after in pairs if before != after]
    click.echo(f"drill: {units:,} units, {units * samples:,} samples")
    click.echo(f"  events: {len(expected):,} undisturbed, {len(events):,} disturbed; {len(changed):,} differ")
    click.echo(f"  take-over of one of two shards: {take_over.wall:.1f} s, {take_over.cpu:.1f} CPU s")
    if changed:
        raise click.ClickException("the first that differs:\n{}\n{}".format(*changed[0]))


def measure_cost(folder: Path, units: int) -> None:
    """The worker's CPU time in normal operation, with its checkpoints."""
    rows = plant.shift((_LIVE_ROUNDS + _BACKLOG_ROUNDS + _BLOCK_ROWS, {}))
    with Fleet(folder, drill.unit_names(units)) as fleet:
        worker = fleet.start()

        def send(numbers: range) -> None:
            fleet.client.publish(
                (unit, plant.sample(rows[n], n, unit)) for n in numbers for unit in fleet.units
            )

        def report(what: str, samples: int, began: float) -> None:
            click.echo(
                f"  {what}: {samples / (cpu_seconds(worker.process) - began):,.0f} samples per CPU second"
            )

        click.echo(f"one worker, {units:,} units of {len(plant.TAGS)} tags")
        began = cpu_seconds(worker.process)
        for number in range(_LIVE_ROUNDS):
            due = time.monotonic() + 1
            send(range(number, number + 1))
            time.sleep(max(due - time.monotonic(), 0))
        wait_until_scored(worker, _LIVE_ROUNDS - 1)
        report("live, a JSON message a second from each", units * _LIVE_ROUNDS, began)

        # A stopped process spends nothing while its backlog builds.
        worker.process.send_signal(signal.SIGSTOP)
        first = _LIVE_ROUNDS + _BACKLOG_ROUNDS
        send(range(_LIVE_ROUNDS, first))
        began = cpu_seconds(worker.process)
        worker.process.send_signal(signal.SIGCONT)
        wait_until_scored(worker, first - 1)
        report("catching up on such messages", units * _BACKLOG_ROUNDS, began)

        times = plant.times(_BLOCK_ROWS, first).tolist()
        block = msgspec.msgpack.encode({"time": times, "tags": plant.TAGS, "rows": rows[first:].tobytes()})
        began = cpu_seconds(worker.process)
        fleet.client.publish((unit, block) for unit in fleet.units)
        wait_until_scored(worker, len(rows) - 1)
        report(f"MessagePack blocks of {_BLOCK_ROWS} rows", units * _BLOCK_ROWS, began)

        began = cpu_seconds(worker.process)
        time.sleep(_IDLE_SECONDS)
        click.echo(f"  idle: {(cpu_seconds(worker.process) - began) / _IDLE_SECONDS:.1%} of a core")
        worker.stop()
        state = fleet.client.info(BUCKET_STREAM).state
        click.echo(f"  a checkpoint: {state.bytes / state.messages:,.0f} bytes")

        # This worker's only unit has the last message of each backlog.
        marker, shard = _unit_alone_in_its_shard(fleet.units)
        fleet.add_model(marker)
        worker = fleet.start(shard)
        fleet.client.publish([(marker, plant.sample(rows[0], 0, marker))])
        wait_until_scored(worker, 0)
        worker.process.send_signal(signal.SIGSTOP)
        send(range(_BACKLOG_ROUNDS))
        fleet.client.publish([(marker, plant.sample(rows[1], 1, marker))])
        began = cpu_seconds(worker.process)
        worker.process.send_signal(signal.SIGCONT)
        wait_until_scored(worker, 1)
        report("passing over other shards' messages", units * _BACKLOG_ROUNDS, began)


def measure_start(folder: Path, units: int) -> None:
    """From checkpoints that another worker left."""
    with Fleet(folder, drill.unit_names(units), servers=3) as fleet:
        for number in range(2):
            worker = fleet.start()
            spent = cpu_seconds(worker.process)
            drill.send_span(fleet, drill.histories(fleet.units, 2), [number])
            wait_until_scored(worker, number)
            resident = psutil.Process(worker.process.pid).memory_info().rss
            worker.stop()
        click.echo(f"one worker, {units:,} units: ready after {spent:.1f} CPU s; {resident / 1e6:,.0f} MB")


def _unit_alone_in_its_shard(units: list[str]) -> tuple[str, str]:
    for total in count(10 * len(units)):
        shard = Shard(0, total).owner_of("marker")
        if not any(map(shard.owns, units)):
            break
    return "marker", str(shard)


@click.command()
@click.option("--units", default=1000, show_default=True)
@click.option("--samples", default=140, show_default=True, help="Of each unit, in the drill.")
@click.option("--only", type=click.Choice(["drill", "cost", "start"]))
def main(units: int, samples: int, only: str | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        if only in (None, "drill"):
            run_drill(Path(folder), units, samples)
        if only in (None, "cost"):
            measure_cost(Path(folder) / "cost", units)
        if only in (None, "start"):
            measure_start(Path(folder) / "start", 10 * units)


if __name__ == "__main__":
    main()
